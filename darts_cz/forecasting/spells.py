"""Finds a spell that is over and was unlike the other years, such as a lockdown."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import find_objects, label, median_filter

# A spell is this far from the usual change on earlier years: as a logarithm, and in robust
# standard deviations.
SMALLEST_DEPTH, DEVIATIONS = 0.45, 6.0
# As shares of a year. A longer or a later spell may be a new level, which must stay.
SHORTEST, LONGEST, OVER_FOR = 1 / 12, 2 / 3, 1 / 6
YEARS_COMPARED, FEWEST_YEARS = 3, 2
# More spells than this are part of the series' nature, as are zeros in this share of the steps.
MOST_SPELLS, MOST_ZEROS = 3, 0.2


def without_spells(values: NDArray, year: int) -> NDArray:
    """Replace each spell by what the earlier years suggest. `year` is its number of steps."""
    first = FEWEST_YEARS * year
    if values.min() < 0 or np.mean(values == 0) > MOST_ZEROS:
        return values
    floor = 0.05 * np.median(values)
    logs, clean = np.log(values + floor), values.copy()
    for _ in range(MOST_SPELLS + 1):
        expected = _from_earlier_years(logs, year)
        spell = _first_spell((logs - expected)[first:], year)
        if spell is None:
            return clean
        steps = slice(first + spell.start, first + spell.stop)
        logs[steps] = expected[steps] + np.median((logs - expected)[first:])
        clean[steps] = np.maximum(np.exp(logs[steps]) - floor, 0)
    return values


def _from_earlier_years(logs: NDArray, year: int) -> NDArray:
    """The median of three earlier years, or of two and their mean. The first two have none."""
    one, two, three = (np.roll(logs, back * year) for back in range(1, YEARS_COMPARED + 1))
    three[: YEARS_COMPARED * year] = (one + two)[: YEARS_COMPARED * year] / 2
    return np.clip(three, np.minimum(one, two), np.maximum(one, two))


def _first_spell(changes: NDArray, year: int) -> slice | None:
    shortest = max(2, round(SHORTEST * year))
    distances = np.abs(changes - np.median(changes))
    if distances.max() < SMALLEST_DEPTH:
        return None
    depth = max(SMALLEST_DEPTH, DEVIATIONS * 1.48 * float(np.median(distances)))
    is_far = median_filter(distances, shortest | 1) > depth
    for (steps,) in find_objects(label(is_far)[0]):
        is_over = len(changes) - steps.stop >= max(2, OVER_FOR * year)
        if steps.start > 0 and is_over and shortest <= steps.stop - steps.start <= LONGEST * year:
            return steps
    return None
