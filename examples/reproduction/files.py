"""Finds each data file in the user's folder, or downloads it, and reads its numbers."""

from pathlib import Path, PurePath
from typing import Any

import pandas as pd
import pooch

DARTS = "https://raw.githubusercontent.com/unit8co/darts/master/datasets"
UCI = "https://archive.ics.uci.edu"
THUML = "https://huggingface.co/datasets/thuml/Time-Series-Library/resolve/main"

# Each file's address, and its SHA-256 where that is known.
SOURCES: dict[str, tuple[str, str | None]] = {
    "darts/air_passengers.csv": (
        f"{DARTS}/AirPassengers.csv",
        "5f8b316b84545d9cfb05612298df8415ce4c44421c7012d109465564b07ebc06",
    ),
    "darts/ausbeer.csv": (
        f"{DARTS}/ausbeer.csv",
        "52e08974f8459ff2860d516ba6e507eb6e8fe967d4339368013c37d7a95e599b",
    ),
    "darts/us_gasoline.csv": (
        f"{DARTS}/us_gasoline.csv",
        "88247f57ae77f26c56db50ee9c212860f70a2394ac1f75758a8cad56691b9be9",
    ),
    "darts/sunspots.csv": (
        f"{DARTS}/monthly-sunspots.csv",
        "4b91dd8e13bdf6a95c3034c71ceca0152269986c6a91706c6eaf50c1d50081c8",
    ),
    "tabular/concrete.csv": (
        f"{UCI}/static/public/165/data.csv",
        "8d4b15b6fc68cd932d745cbd663d5ceae66dd54422e99c1e4865f2936ab7e2af",
    ),
    "tabular/energy_efficiency.csv": (f"{UCI}/static/public/242/data.csv", None),
    "tabular/wine_quality_red.csv": (
        f"{UCI}/ml/machine-learning-databases/wine-quality/winequality-red.csv",
        None,
    ),
    "tabular/airfoil_self_noise.csv": (f"{UCI}/static/public/291/data.csv", None),
    "tabular/NO2.dat": ("https://lib.stat.cmu.edu/datasets/NO2.dat", None),
    "electricity/LD2011_2014.txt.zip": (
        f"{UCI}/ml/machine-learning-databases/00321/LD2011_2014.txt.zip",
        None,
    ),
    "traffic/PEMS-SF.zip": (f"{UCI}/ml/machine-learning-databases/00204/PEMS-SF.zip", None),
    "long_horizon/ETTm2.csv": (
        f"{DARTS}/ETTm2.csv",
        "db973ca252c6410a30d0469b13d696cf919648d0f3fd588c60f03fdbdbadd1fd",
    ),
    "long_horizon/exchange_rate.csv": (
        f"{THUML}/exchange_rate/exchange_rate.csv",
        "48b4d9d3d508f5104162e85b9a6042e3557fde11aa9f2944eba8c0d0efc89842",
    ),
    "long_horizon/weather.csv": (
        f"{THUML}/weather/weather.csv",
        "34ee981d07313e51da2a50bb600072c8ae4a69cb4b0651f4cb93a069d7a2ba63",
    ),
    "long_horizon/national_illness.csv": (
        f"{THUML}/illness/national_illness.csv",
        "93601f64d2566dc796ca4305adad8b8560c2db1a1ff04543c3bd813a7263570a",
    ),
}
# What else a file goes by once it is unpacked or converted.
OTHER_NAMES = {
    "NO2.dat": "no2.csv",
    "LD2011_2014.txt.zip": "LD2011_2014.txt",
    "PEMS-SF.zip": "PEMS_train",
}


def locate(file: str, data_dir: Path | None) -> Path:
    """Return the path of one of `SOURCES`. A user's own copy is taken as it is."""
    url, checksum = SOURCES[file]
    group, name = PurePath(file).parts
    if data_dir is not None:
        for folder in (data_dir / group, data_dir):
            for candidate in (name, OTHER_NAMES.get(name, f"{name}.gz")):
                if (folder / candidate).is_file():
                    return folder / candidate
        raise FileNotFoundError(f"{name} is not in {data_dir}. Save {url} as {data_dir / name}.")
    downloads = pooch.os_cache("darts-cz")
    try:
        return Path(pooch.retrieve(url, checksum, name, downloads, progressbar=True))
    except (OSError, ValueError) as error:
        raise OSError(
            f"Cannot download {url}. Save it as {downloads / name}, or as {name} in a folder that "
            f"you pass as --data-dir. The cause: {error}"
        ) from None


def read_numbers(path: Path, **options: Any) -> pd.DataFrame:
    """Read a CSV file in which all but a first column of dates must be numbers."""
    table = pd.read_csv(path, encoding_errors="replace", **options)
    table = table.drop(columns=table.columns[:1].intersection(["date"]))
    numbers = table.apply(pd.to_numeric, errors="coerce").astype(float)
    if numbers.empty:
        raise ValueError(f"{path} has no rows of numbers.")
    faulty = numbers.columns[numbers.isna().any()]
    if len(faulty):
        raise ValueError(f"{path} has text or an empty cell in its column {faulty[0]!r}.")
    return numbers
