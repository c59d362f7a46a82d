"""Which steps of each series train, validate and are forecast."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from darts_cz.evaluation.data import Data, Split

# By default, the last of this many parts of the training period is the validation set.
TRAINING_PARTS = 5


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
        window = max(model.min_train_series_length for model in models)
        shift = shifts.pop()
        chunk = max(chunks, default=1)
        if horizon is None:
            horizon = chunks[0] if chunks else 1
        least = window + chunk + shift if validates else window
        return cls(window, chunk, shift, horizon, least)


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
        cls,
        needs: Needs,
        data: Data,
        split: Split,
        validation: Any,
        stride: int,
        model_needs: Needs,
    ) -> "Partition":
        """`needs` are those of all the compared models, and `model_needs` the trained one's."""
        _, chunk, shift, horizon, needed = needs
        window = model_needs.window
        held_out = model_needs.chunk + shift
        cuts = data.lengths_before(split)
        weighted = data.weighted_series()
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
            tested = len(series) - cut
            if tested < horizon + shift:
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
            ends = [max(window, cut - max(held_out, cut // TRAINING_PARTS)) for cut in cuts]
        else:
            ends = data.head([max(1, cut) for cut in cuts]).lengths_before(validation)
        cuts = [cuts[index] for index in usable]
        ends = [ends[index] for index in usable]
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
        known = scaled.head(self.cuts)
        arguments: dict[str, Any] = {}
        for prefix, indices in (("", self._trained), ("val_", self._validated)):
            part = known.take(indices)
            pairs = zip(part.series, (self.ends[index] for index in indices), strict=True)
            series = [
                target[end - self.lead :] if prefix else target[:end] for target, end in pairs
            ]
            inputs = {"series": series, "sample_weight": part.sample_weight, **part.covariates}
            if prefix and isinstance(part.sample_weight, str):
                del inputs["sample_weight"]  # A ramp would start again in the validation set.
            if indices:
                arguments |= {prefix + name: given for name, given in inputs.items()}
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
