"""Reads the forecasters that version 0.3.0 saved, so that they give the same quantiles."""

import math
import pickle
from pathlib import Path
from typing import Any

import pandas as pd

from darts_cz.forecasting.members.networks.plan import Plan
from darts_cz.forecasting.members.statistical import Statistical
from darts_cz.tables.categories import SEPARATOR


def from_format_1(about: dict[str, Any], folder: Path) -> dict[str, Any]:
    """It held one plan's models, and a share for ETS and Theta."""
    facts, settings = about["facts"], dict(about["preset"])
    del settings["blends"]
    plan = Plan(**settings)
    entry = {"needs_steps": plan.needs_steps(min(plan.lengths))}
    plan_facts = {"plan": settings, "features": facts["features"]}
    members = [entry | {"kind": "Networks", "stem": "model", "facts": plan_facts}]
    weights = [1 - facts["share"]]
    if facts["share"]:
        (folder / "statistical").write_bytes(pickle.dumps(Statistical()))
        members.append(entry | {"kind": "Statistical", "stem": "statistical", "facts": {}})
        weights.append(facts["share"])
    table = {name: about[name] for name in ("layout", "ids", "notes", "calendar")}
    return {
        "settings": facts["settings"] | {"exclude": [], "bounds": [-math.inf, math.inf]},
        "layout": facts["layout"],
        "table": table
        | {"is_sample": False, "labels": _labels(about["layout"]["static_covariates"], folder)},
        "season": plan.season,
        "year": 0,
        # Its networks learned the holidays on these steps.
        "weeks_start_on_date": True,
        "day_of_month": about["calendar"]["day_of_month"],
        "members": members,
        "weights": weights,
        "calibration": {},
        "dependence": {},
        "closures": None,
    }


def _labels(statics: list[str], folder: Path) -> dict[str, list[Any]]:
    """Each series' static covariates, with a text in place of its columns of 0 and 1."""
    rows = pd.read_parquet(folder / "frames.parquet")[statics].groupby(level=0).first()
    labels: dict[str, list[Any]] = {}
    for column in statics:
        name, is_text, text = column.partition(SEPARATOR)
        values = labels.setdefault(name, [None] * len(rows))
        for place, value in enumerate(rows[column].tolist()):
            if value or not is_text:
                values[place] = text if is_text else value
    return labels
