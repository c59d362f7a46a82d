"""Which steps of each series train, validate and are forecast."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from darts_cz.evaluation.data import Data, Split


class Needs(NamedTuple):
    """What the most demanding of some models needs of a series.

    Attributes
    ----------
    window, chunk
        The steps of one training window, and of its labels.
    least
        The steps that must lie before the split.
    """

    window: int
    chunk: int
    shift: int
    horizon: int
    least: int

    @classmethod
    def of(cls, models: Sequence[Any], horizon: int | None, validates: bool = False) -> "Needs":
        chunks = [model.output_chunk_length for model in models if model.output_chunk_length]
        shifts = {model.output_chunk_shift for model in models}
        if len(shifts) > 1:
            raise ValueError(
                "The models differ in output_chunk_shift, so they forecast other steps."
            )
        window, shift = max(model.min_train_series_length for model in models), shifts.pop()
        chunk = max(chunks, default=1)
        horizon = next(iter(chunks), 1) if horizon is None else horizon
        return cls(window, chunk, shift, horizon, window + (chunk + shift) * validates)


@dataclass(frozen=True)
class Partition:
    """Holds the series that are long enough to train on.

    Attributes
    ----------
    cuts, ends
        Each series' number of steps before the test period, and before the validation set.
    lead
        How many steps a validation window reads before its first label.
    origins
        For each series that is tested, by its index, how many steps each forecast has seen.
    skipped
        Why each series that is not tested was left out, by name.
    """

    LAST_FIFTH: ClassVar[Any] = object()

    data: Data
    cuts: list[int]
    ends: list[int]
    lead: int
    window: int
    origins: dict[int, range]
    skipped: dict[str, str]

    @classmethod
    def of(
        cls, needs: Needs, data: Data, split: Split, validation: Any, stride: int, own: Needs
    ) -> "Partition":
        """`needs` are those of all the compared models, and `own` those of the one that trains."""
        _, chunk, shift, horizon, needed = needs
        window, held_out = own.window, own.chunk + shift
        cuts, weighted = data.lengths_before(split), data.weighted_series()
        usable: list[int] = []
        origins, skipped = {}, {}
        for index, (name, series, cut) in enumerate(zip(data.names, weighted, cuts, strict=True)):
            counted = ~np.isnan(series.values(copy=False))
            last = _last_origin(data, index, horizon, chunk, shift)
            if cut < needed:
                skipped[name] = f"has {cut} steps before the split, and training needs {needed}"
                continue
            if not counted[:cut].any():
                skipped[name] = "has no value with weight before the split"
                continue
            if (tested := len(series) - cut) < horizon + shift:
                skipped[name] = (
                    f"has {tested} steps after the split, and a forecast needs {horizon + shift}"
                )
            elif last < cut:
                skipped[name] = "has covariates that end before its first forecast does"
            elif not counted[cut + shift :].any():
                skipped[name] = "has no value with weight after the split"
            else:
                origins[len(usable)] = range(cut, last + 1, stride)
            usable.append(index)
        if not origins:
            name, reason = next(iter(skipped.items()))
            raise ValueError(
                f"No series can be scored: {name} {reason}. Use more data, another split, or a "
                "shorter horizon or input."
            )
        if validation is None:
            ends = cuts
        elif validation is cls.LAST_FIFTH:
            ends = [max(window, cut - max(held_out, cut // 5)) for cut in cuts]
        else:
            ends = data.head([max(1, cut) for cut in cuts]).lengths_before(validation)
        cuts, ends = ([steps[index] for index in usable] for steps in (cuts, ends))
        data = data.take(usable)
        data.check_covariates(horizon)
        data = replace(data, series=[series.astype(np.float64) for series in data.series])
        parts = cls(data, cuts, ends, window - held_out, window, origins, skipped)
        if validation is not None and not (parts._trained and parts._validated):
            raise ValueError(
                f"validation_split={validation!r} must leave {window} steps to train on before "
                f"it, and {held_out} to validate on before the split."
            )
        return parts

    def fit_arguments(self, scaled: Data) -> dict[str, Any]:
        """What Darts' `fit` takes. Nothing in it comes after the split."""
        known, arguments = scaled.head(self.cuts), dict[str, Any]()
        for prefix, indices in (("", self._trained), ("val_", self._validated)):
            part = known.take(indices)
            pairs = zip(part.series, (self.ends[index] for index in indices), strict=True)
            series = [one[end - self.lead :] if prefix else one[:end] for one, end in pairs]
            own = {"series": series, "sample_weight": part.sample_weight, **part.covariates}
            if prefix and isinstance(part.sample_weight, str):
                del own["sample_weight"]  # A ramp would start again in the validation set.
            arguments |= {prefix + name: given for name, given in own.items() if indices}
        return arguments

    @property
    def _trained(self) -> list[int]:
        return [index for index, end in enumerate(self.ends) if end >= self.window]

    @property
    def _validated(self) -> list[int]:
        pairs = enumerate(zip(self.ends, self.cuts, strict=True))
        return [i for i, (end, cut) in pairs if 0 <= end - self.lead <= cut - self.window]


def _last_origin(data: Data, index: int, horizon: int, chunk: int, shift: int) -> int:
    """The most steps that a forecast can have seen, with its outcome and covariates known."""
    series = data.series[index]
    reach = {"past_covariates": max(0, horizon - chunk)}
    reach["future_covariates"] = shift + max(horizon, chunk)
    lasts = [len(series) - shift - horizon]
    for argument, group in data.covariates.items():
        times = group[index].time_index
        lasts.append(len(times) - int(times.searchsorted(series.start_time())) - reach[argument])
    return min(lasts)
