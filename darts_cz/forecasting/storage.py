"""A fitted forecaster as one zip file: JSON, its table as Parquet, and Darts' own model files."""

import io
import json
import os
import tempfile
from dataclasses import asdict
from datetime import timedelta, timezone
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile
from zoneinfo import ZoneInfo

import pandas as pd

from darts_cz.files import write_atomically
from darts_cz.forecasting.presets import Preset
from darts_cz.tables import Layout, Table
from darts_cz.tables.model import Calendar

FORMAT = 1


class Stored(NamedTuple):
    """`facts` holds whatever else JSON can."""

    table: Table
    preset: Preset
    models: list[list[Any]]
    facts: dict[str, Any]


def save(path: str | os.PathLike[str], stored: Stored) -> None:
    table, calendar = stored.table, stored.table.calendar
    zone = calendar.zone and (calendar.zone.utcoffset(None), str(calendar.zone))
    about = {
        "format": FORMAT,
        "facts": stored.facts,
        "preset": asdict(stored.preset),
        "layout": asdict(table.layout),
        "ids": list(table.frames),
        "notes": table.notes,
        "calendar": vars(calendar)
        | {"zone": zone and (zone[1] if zone[0] is None else zone[0].total_seconds())},
    }
    content = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, ZipFile(content, "w", ZIP_DEFLATED) as archive:
        archive.writestr("forecaster.json", json.dumps(about))
        for name, frames in (("frames", table.frames), ("held", table.held)):
            if frames:
                rows = pd.concat(list(frames.values()), keys=range(len(frames)))
                archive.writestr(f"{name}.parquet", rows.rename_axis([None, None]).to_parquet())
        for place, copies in enumerate(stored.models):
            for copy, model in enumerate(copies):
                model.save(f"{folder}/model-{place}-{copy}")
        for file in Path(folder).iterdir():
            archive.write(file, file.name)
    write_atomically(path, content.getvalue())


def load(path: str | os.PathLike[str]) -> Stored:
    with tempfile.TemporaryDirectory() as folder:
        try:
            with ZipFile(path) as archive:
                about = json.loads(archive.read("forecaster.json"))
                archive.extractall(folder)
        except (BadZipFile, KeyError) as error:
            raise ValueError(f"{path} is not a saved Forecaster, or it is damaged.") from error
        if about["format"] > FORMAT:
            raise ValueError(
                f"{path} was saved by a later version of darts-cz: upgrade to load it."
            )
        preset = Preset(**about["preset"])
        tables = {file.stem: pd.read_parquet(file) for file in Path(folder).glob("*.parquet")}
        models = [
            [preset.model_class.load(f"{folder}/model-{place}-{n}") for n in range(preset.copies)]
            for place in range(len(preset.lengths))
        ]
    layout, zone = layout_from(about["layout"]), about["calendar"].pop("zone")
    if zone is not None:
        zone = ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))
    frames = {
        name: {
            tuple(ids): _regular(frame.droplevel(0), layout.freq)
            for ids, (_, frame) in zip(about["ids"], rows.groupby(level=0), strict=True)
        }
        for name, rows in tables.items()
    }
    calendar = Calendar(zone, **about["calendar"])
    table = Table(frames["frames"], layout, about["notes"], calendar, frames.get("held"))
    return Stored(table, preset, models, about["facts"])


def layout_from(fields: dict[str, Any]) -> Layout:
    own: Any = {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
    return Layout(**own)


def _regular(frame: pd.DataFrame, freq: Any) -> pd.DataFrame:
    index = frame.index
    if isinstance(index, pd.DatetimeIndex):
        return frame.set_axis(pd.DatetimeIndex(index, freq=freq))
    step = index[1] - index[0] if len(index) > 1 else 1
    return frame.set_axis(pd.RangeIndex(index[0], index[-1] + step, step))
