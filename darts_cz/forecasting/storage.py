"""A fitted forecaster as one zip file: JSON, its table as Parquet, and each member's files."""

import json
import os
import tempfile
import zlib
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from darts_cz.files import staged
from darts_cz.forecasting import stored_tables
from darts_cz.forecasting.blend import Blend
from darts_cz.forecasting.calibration import Calibration
from darts_cz.forecasting.dependence import Dependence
from darts_cz.forecasting.ensemble import Ensemble
from darts_cz.forecasting.exclusions import Exclusion, with_exclusions
from darts_cz.forecasting.inputs import data_of
from darts_cz.forecasting.members.base import KINDS, Member
from darts_cz.forecasting.migration import from_format_1
from darts_cz.forecasting.preparation import Prepared
from darts_cz.forecasting.task import Task
from darts_cz.tables import Layout, Table

FORMAT = 2
ABOUT = "forecaster.json"
MOST_BYTES = 4_000_000_000  # Unpacked. It is several times the largest table and model.


class Stored(NamedTuple):
    """`settings` are the arguments of `Forecaster`, and `layout` is how it reads a table."""

    settings: dict[str, Any]
    layout: Layout
    table: Table
    ensemble: Ensemble


def save(path: str | os.PathLike[str], stored: Stored) -> None:
    ensemble, task = stored.ensemble, stored.ensemble.trained.task
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        members = [
            {
                "kind": type(member).__name__,
                "stem": f"member-{place}",
                "facts": member.save(folder / f"member-{place}"),
                "needs_steps": member.needs_steps,
            }
            for place, member in enumerate(ensemble.members)
        ]
        about = {
            "format": FORMAT,
            "settings": stored.settings,
            "layout": asdict(stored.layout),
            "table": stored_tables.save(stored.table, folder),
            "season": task.season,
            "year": task.year,
            "weeks_start_on_date": task.weeks_start_on_date,
            "day_of_month": task.clock.day_of_month,
            "members": members,
            "weights": ensemble.blend.weights,
            "calibration": asdict(ensemble.calibration),
            "dependence": asdict(ensemble.dependence),
            "closures": ensemble.closures,
        }
        (folder / ABOUT).write_text(json.dumps(about))
        with staged(path) as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for part in sorted(folder.iterdir()):
                archive.write(part, part.name)


def load(path: str | os.PathLike[str]) -> Stored:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        about = _unpack(path, folder)
        if about["format"] > FORMAT:
            raise ValueError(
                f"{path} was saved by a later version of darts-cz: upgrade to load it."
            )
        if about["format"] == 1:
            about = from_format_1(about, folder)
        settings, table = about["settings"], stored_tables.load(about["table"], folder)
        low, high = settings["bounds"]
        task = Task(
            horizon=settings["horizon"],
            season=about["season"],
            year=about["year"],
            clock=replace(table.calendar, day_of_month=about["day_of_month"]),
            weeks_start_on_date=about["weeks_start_on_date"],
            country=settings["holidays"],
            bounds=(float(low), float(high)),
        )
        exclusions = [Exclusion(*period) for period in settings["exclude"]]
        trained = Prepared.of(task, with_exclusions(data_of(table), table, exclusions))
        members = [_member(entry, folder, trained) for entry in about["members"]]
    ensemble = Ensemble(
        trained,
        members,
        Blend(about["weights"]),
        Calibration(**about["calibration"]),
        Dependence(**about["dependence"]),
        about["closures"],
    )
    return Stored(settings, stored_tables.layout_from(about["layout"]), table, ensemble)


def _unpack(path: str | os.PathLike[str], folder: Path) -> dict[str, Any]:
    try:
        with ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MOST_BYTES:
                raise ValueError(f"{path} unpacks to over the limit of {MOST_BYTES:,} bytes.")
            about = json.loads(archive.read(ABOUT))
            archive.extractall(folder)
    except (
        BadZipFile,
        EOFError,
        KeyError,
        NotImplementedError,
        json.JSONDecodeError,
        zlib.error,
    ) as error:
        raise ValueError(f"{path} is not a saved Forecaster, or it is damaged.") from error
    return about


def _member(entry: dict[str, Any], folder: Path, trained: Prepared) -> Member:
    if entry["kind"] not in KINDS:
        raise ValueError(f"The forecaster has a member {entry['kind']}: import its class first.")
    member = KINDS[entry["kind"]].load(folder / Path(entry["stem"]).name, entry["facts"], trained)
    return replace(member, needs_steps=entry["needs_steps"])
