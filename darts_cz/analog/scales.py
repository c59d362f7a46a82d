"""Chooses between the logarithmic scale and the plain one for a panel."""

import numpy as np

from darts_cz.analog.design import Design, Units, calendar_keys
from darts_cz.analog.effects import moments_at, own_effects, pooled_effects
from darts_cz.analog.limits import closures_of
from darts_cz.analog.panel import Panel
from darts_cz.analog.view import KNEES, View

SAMPLED_SERIES, REGRESSED_CELLS = 200, 20_000
# In doubt the logarithm does better, since it also tames spikes. So the plain scale must be clearly
# better: by this much in the logarithm of the changes' size, or in that of the regression's errors.
CLEARLY, CLEARLY_BY_EFFECTS = 0.1, 0.25
MOST_NEGATIVE = 0.01


def is_logarithm_better(panel: Panel, horizon: int) -> bool:
    return suits_logarithm(panel) and not _effects_add(panel, horizon)


def suits_logarithm(panel: Panel) -> bool:
    """True unless values go negative, or their changes are clearly more even as they are."""
    sample = panel.take(np.arange(0, len(panel), 1 + len(panel) // SAMPLED_SERIES))
    sizes, lag = np.where(sample.sizes > 0, sample.sizes, 1), panel.calendar.cycles[0]
    shares = np.where(sample.is_known, sample.values, np.nan) / sizes[:, None]
    if np.count_nonzero(shares < 0) > MOST_NEGATIVE * sample.is_known.sum():
        return False
    now, before, knee = shares[:, lag:], shares[:, :-lag], KNEES["mild"]
    counted = (now > 0) & (before > 0)
    plain, logarithmic, log_slope = (
        np.where(counted, part, 0).sum(axis=1) / counted.sum(axis=1).clip(1)
        for part in (
            np.abs(now - before),
            np.abs(np.arcsinh(now / knee) - np.arcsinh(before / knee)),
            np.log(np.hypot(knee, (now + before) / 2)),
        )
    )
    # Minus the likelihood of Laplace changes, as Box and Cox compare scales.
    excess = np.log((logarithmic + 1e-9) / (plain + 1e-9)) + log_slope
    return bool(excess.mean() < CLEARLY)


def _effects_add(panel: Panel, horizon: int) -> bool:
    """Whether the covariates and holidays clearly explain more on the plain scale."""
    if not (panel.future.shape[2] or panel.past.shape[2] or panel.calendar.holidays):
        return False
    sample = panel.sample(REGRESSED_CELLS)
    units = Units.of(sample.future, sample), Units.of(sample.past, sample)
    views = [View(sample, closures_of(sample), knee) for knee in (None, KNEES["mild"])]
    design = Design.of(sample, *units, horizon, calendar_keys(views[0]))
    sizes = []
    for view in views:
        moments = moments_at(view, design, np.arange(len(sample)), sample.known)
        noise = moments.noise(own_effects(moments, pooled_effects(moments).expand(len(sample), -1)))
        log_slopes = np.log(view.slope(view.values)) * view.is_real
        sizes.append(
            noise.log().numpy() / 2 + log_slopes.sum(axis=1) / view.is_real.sum(axis=1).clip(1)
        )
    return bool(np.median(sizes[1] - sizes[0]) > CLEARLY_BY_EFFECTS)
