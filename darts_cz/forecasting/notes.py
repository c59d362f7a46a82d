"""What a forecaster tells the user of its choices, and of the series that it treated apart."""

from collections.abc import Iterator
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog_model.holidays import holiday_caveats
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.comparison import NAMED_AT_MOST
from darts_cz.evaluation.data import times_at
from darts_cz.evaluation.runner import on_one_thread
from darts_cz.forecasting.ensemble import Ensemble
from darts_cz.forecasting.outlook import Outlook
from darts_cz.levels import standard_errors

# The errors since the fit are read on a sample: so many series, and their latest origins.
CHECKED_SERIES, CHECKED_ORIGINS, FEWEST_OUTCOMES = 50, 3, 5
# The mean size of a normal error, in standard deviations; and how many times that is too much.
USUAL_ERROR, TOLERATED, LARGEST_ERROR = 0.8, 2.2, 6.0


class Treatment(StrEnum):
    """A way in which a series may not be forecast as usual."""

    LEFT_OUT = "Not forecast, as they have no future covariates"
    CLEANED = "An outlier or a one-off spell was replaced by the usual level"
    SHORT = "Too short for the model, and so forecast from their own level"
    CONSTANT = "Constant so far, and so any band comes from the other series"
    ENDED_EARLY = "Forecast from their own, earlier end"


def notes_on_fit(ensemble: Ensemble) -> list[str]:
    notes, task, series = [], ensemble.trained.task, ensemble.trained.clean.series
    if task.country:
        first, last = times_at(series, 0).min(), times_at(series, -1).max()
        notes += holiday_caveats(
            task.country, first.year, (last + task.horizon * series[0].freq).year
        )
    features = [name for member in ensemble.members for name in getattr(member, "features", ())]
    if added := dict.fromkeys(["holidays", *features] if task.country else features):
        notes.append(f"Added from the dates: {', '.join(added)}.")
    return [*notes, f"Model: {ensemble}.", f"Augmented with: {ensemble.chosen_augment}"]


def treated_apart(outlook: Outlook) -> dict[Treatment, NDArray]:
    """For each treatment, which of all the series had it."""
    names, series = outlook.data.clean.names, outlook.data.clean.series
    asked = np.isin(np.arange(len(names)), outlook.indices)
    short = np.array(list(map(len, series))) < outlook.ensemble.needs_steps
    constant = np.array([not np.ptp(s.values(copy=False), axis=0).all() for s in series])
    ends = times_at(series, -1)
    return {
        Treatment.LEFT_OUT: ~asked,
        Treatment.CLEANED: np.isin(names, outlook.data.cleaned),
        Treatment.SHORT: asked & short,
        Treatment.CONSTANT: asked & constant & ~short,
        Treatment.ENDED_EARLY: asked & (ends < ends[asked].max()),
    }


def notes_on_series(outlook: Outlook) -> Iterator[str]:
    names = np.array(outlook.data.clean.names)
    for what, applies in treated_apart(outlook).items():
        if count := applies.sum():
            more = f" and {count - NAMED_AT_MOST:,} more" if count > NAMED_AT_MOST else ""
            yield f"{what}: {', '.join(names[applies][:NAMED_AT_MOST])}{more}."


def refit_advice(outlook: Outlook) -> list[str]:
    """Compare the errors on the rows since the fit with what the bands had promised."""
    data, horizon = outlook.data, outlook.data.task.horizon
    grown = [i for i in outlook.indices if len(data.clean.series[i]) > data.trained[i]]
    origins = {
        index: range(data.trained[index], len(data.clean.series[index]), horizon)[-CHECKED_ORIGINS:]
        for index in grown[:: 1 + len(grown) // CHECKED_SERIES]
    }
    if not origins:
        return []
    with quiet(), on_one_thread():
        outputs = np.concatenate([run for _, _, run in outlook.ensemble.forecast(data, origins)])
    sizes = np.abs(standard_errors(outputs, data.outcomes(origins))).clip(max=LARGEST_ERROR)
    sizes = sizes[~np.isnan(sizes)]
    if len(sizes) < FEWEST_OUTCOMES or sizes.mean() < TOLERATED * USUAL_ERROR:
        return []
    return [
        f"A refit is due: the errors since the fit are {sizes.mean() / USUAL_ERROR:.1f} times as "
        "large as its bands expect, or more."
    ]
