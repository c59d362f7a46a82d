"""Fits the network to one panel, and forecasts with it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from darts_cz.analog.encoder import Encoder
from darts_cz.analog.examples import Examples
from darts_cz.analog.forecasts import Request, forecast_in_groups
from darts_cz.analog.network import AnalogNetwork
from darts_cz.analog.panel import Panel
from darts_cz.analog.pretraining import starting_weights
from darts_cz.analog.rows import Rows
from darts_cz.analog.scales import is_logarithm_better
from darts_cz.analog.slow_movers import with_recent_sales
from darts_cz.analog.training import Batch, Schedule, train
from darts_cz.analog.view import KNEES, View
from darts_cz.levels import OUTPUTS

BATCH, MOST_ROWS = 192, 16_000
FROM_SCRATCH = Schedule(600, 6e-3, decay=0.1)
# Fine-tuning learns a short history's dates by heart, so its rate grows with the history's steps.
FINE_TUNING_STEPS, FINE_TUNING_RATES = 120, {100: 6e-5, 1000: 1.8e-4, 5000: 5e-4}
# Training takes at most one step for so many values, but from scratch at least so many steps.
VALUES_FOR_A_STEP, FEWEST_FROM_SCRATCH = 20, 150
# A second network gains about 1%, which is not worth twice the time on a larger forecast.
MOST_ROWS_FOR_TWO = 50_000


class Training(NamedTuple):
    """How to train.

    Attributes
    ----------
    epochs
        Passes over the panel's values. By default the steps depend on `is_pretrained`.
    copies
        An augmented copy of each line of the panel, which gives `copied_share` of the rows.
    augment_batch
        Takes and returns `(rows, features)` and `(rows, 1)` labels.
    """

    seed: int
    is_pretrained: bool = True
    epochs: int | None = None
    copies: Panel | None = None
    copied_share: float = 0.5
    augment_batch: Callable[[Tensor, Tensor, torch.Generator], tuple[Tensor, Tensor]] | None = None


@dataclass(frozen=True)
class FittedAnalogs:
    """One network for each logarithmic scale. Their forecasts are averaged."""

    networks: list["FittedNetwork"]

    @classmethod
    def fit(
        cls, panel: Panel, horizon: int, training: Training, ends: tuple[NDArray, ...] = ()
    ) -> list["FittedAnalogs"]:
        """Return the fit on all values, and for each of `ends`, one on each line's earlier ones."""
        has_two = training.is_pretrained and len(panel) * horizon <= MOST_ROWS_FOR_TWO
        names = list(KNEES)[: 2 if has_two else 1]
        is_logarithmic = is_logarithm_better(panel, horizon)
        fits = [
            FittedNetwork.fit(name, is_logarithmic, panel, horizon, training, ends)
            for name in names
        ]
        return [cls(list(networks)) for networks in zip(*fits, strict=True)]

    def forecast(self, panel: Panel, lines: NDArray, origins: NDArray, horizon: int) -> NDArray:
        """`(origins, horizon, OUTPUTS)` forecasts. Each reads only the steps before its origin."""
        forecasts = [network.forecast(panel, lines, origins, horizon) for network in self.networks]
        return np.mean(forecasts, axis=0)

    def leaned_on(self, panel: Panel, line: int, origin: int, horizon: int) -> NDArray:
        """Each earlier step's share of the analogs' weight in one forecast."""
        shares = [network.leaned_on(panel, line, origin, horizon) for network in self.networks]
        return np.mean(shares, axis=0)


@dataclass(frozen=True)
class FittedNetwork:
    """It holds plain arrays only, so that any later version of torch or pandas can load it."""

    encoder: Encoder
    weights: dict[str, NDArray]

    @classmethod
    def fit(
        cls,
        name: str,
        is_logarithmic: bool,
        panel: Panel,
        horizon: int,
        training: Training,
        ends: tuple[NDArray, ...],
    ) -> list["FittedNetwork"]:
        seed = (len(KNEES) * training.seed + list(KNEES).index(name)) % 2**32
        training = training._replace(seed=seed)
        lines = panel.sampled_lines()
        sample, rng = panel.take(lines), np.random.default_rng(training.seed)
        values = int(sample.is_known.sum())
        schedule = _fine_tuning(sample) if training.is_pretrained else FROM_SCRATCH
        if training.epochs:
            steps = training.epochs * -(-min(values, MOST_ROWS) // BATCH)
        else:
            fewest = 0 if training.is_pretrained else FEWEST_FROM_SCRATCH
            steps = int(np.clip(values // VALUES_FOR_A_STEP, fewest, schedule.steps))
        count = int(np.clip(steps * BATCH, BATCH, MOST_ROWS))
        copied = round(training.copied_share * count) if training.copies else 0
        knee = KNEES[name] if is_logarithmic else None
        encoder, real = Encoder.fit(sample, horizon, knee, count - copied, rng)
        parts = [real]
        if training.copies:
            copies = training.copies.take(lines)
            parts.append(Encoder.fit(copies, horizon, knee, copied, rng)[1])
        examples = Examples.joined([part for part in parts if part is not None])
        fits = []
        for end in (panel.known, *ends):
            with torch.random.fork_rng(devices=[]), torch.enable_grad():
                torch.default_generator.manual_seed(training.seed)
                network = AnalogNetwork(*encoder.local_widths)
                if training.is_pretrained:
                    network.load_state_dict(network.state_dict() | starting_weights(name))
                if examples and (earlier := examples.before(end[lines])):
                    train(network, _batches(earlier, training), schedule._replace(steps=steps))
            weights = {key: value.numpy() for key, value in network.state_dict().items()}
            fits.append(cls(encoder, weights))
        return fits

    def forecast(self, panel: Panel, lines: NDArray, origins: NDArray, horizon: int) -> NDArray:
        network, common = self._network(), self.encoder.common(panel.sample())

        def shares_of(view: View, series: NDArray, starts: NDArray) -> NDArray:
            blocks = self.encoder.rows(view, common, series, starts, horizon)
            parts = [(_shares(network, rows, view), rows.change_of_effect()) for rows in blocks]
            shares, effects = map(np.concatenate, zip(*parts, strict=True))
            shares, effects = shares.reshape(-1, horizon, OUTPUTS), effects.reshape(-1, horizon)
            return with_recent_sales(shares, effects, view, series, starts)

        request = Request(panel, lines, origins, horizon)
        return forecast_in_groups(request, self.encoder.view_of, shares_of)

    @torch.no_grad()
    def leaned_on(self, panel: Panel, line: int, origin: int, horizon: int) -> NDArray:
        view, network = self.encoder.view_of(panel.take(np.array([line]))), self._network()
        case, shares = (np.zeros(1, dtype=int), np.array([origin])), np.zeros(origin)
        common = self.encoder.common(panel.sample())
        open_ahead = ~view.closures.ahead(*case, horizon)[0]
        for rows in self.encoder.rows(view, common, *case, horizon):
            is_open, open_ahead = np.split(open_ahead, [len(rows.steps)])
            np.add.at(shares, rows.steps.numpy()[is_open], network.attention(rows).numpy()[is_open])
        return shares / horizon

    def _network(self) -> AnalogNetwork:
        with torch.random.fork_rng(devices=[]):
            network = AnalogNetwork(*self.encoder.local_widths)
        network.load_state_dict({name: torch.tensor(value) for name, value in self.weights.items()})
        return network


def _fine_tuning(panel: Panel) -> Schedule:
    steps, rates = zip(*FINE_TUNING_RATES.items(), strict=True)
    rate = np.interp(panel.is_known.any(axis=0).sum(), steps, rates)
    return Schedule(FINE_TUNING_STEPS, float(rate))


def _batches(examples: Examples, training: Training) -> Callable[[], Batch]:
    generator = torch.Generator().manual_seed(training.seed)

    def next_batch() -> Batch:
        picks = torch.randint(len(examples.labels), (BATCH,), generator=generator)
        rows, labels = examples.rows.take(picks), examples.labels[picks]
        if training.augment_batch:
            features, changed = training.augment_batch(rows.features(), labels[:, None], generator)
            rows, labels = rows.with_features(features), changed[:, 0]
        return rows, labels, examples.weights[picks]

    return next_batch


@torch.inference_mode()
def _shares(network: AnalogNetwork, rows: Rows, view: View) -> NDArray:
    """`(rows, OUTPUTS)` forecasts, in shares of each series' size."""
    outputs = torch.cat([network(part) for part in rows.in_parts()])
    base, moves = rows.base.numpy()[:, None], (rows.scale[:, None] * outputs).numpy()
    mean = view.as_shares(base) + view.slope(base) * moves[:, -1:]
    return np.hstack([view.as_shares(base + moves[:, :-1]), mean])
