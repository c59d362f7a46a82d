"""What one view of a training panel has taught, besides the network's weights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from darts_cz.analog.cases import Cases, Setting
from darts_cz.analog.common import Common, own_covariates
from darts_cz.analog.design import Design, Units, calendar_keys
from darts_cz.analog.effects import Moments, moments_at, own_effects, pooled_effects
from darts_cz.analog.examples import MOST_CELLS, Examples, checkpoints, draw_examples
from darts_cz.analog.limits import closures_of
from darts_cz.analog.lookups import Lookups
from darts_cz.analog.panel import Panel
from darts_cz.analog.rows import RowReader, Rows, blocks, local_widths
from darts_cz.analog.view import View

# Steps have the same conditions if their effects are within this share of the usual spread.
CONDITION_WIDTH = 0.6


@dataclass(frozen=True)
class Encoder:
    """Turns a panel into rows, in the units and with the pooled effects of the training panel.

    Attributes
    ----------
    closures
        The conditions under which every series was zero.
    usual_scores
        Each future covariate's mean score. For a flag, that is how often it was set.
    own_covariates
        The places of those whose mean over the panel has a term.
    pooled, effect_spread
        The panel's `(terms,)` effects, and the standard deviation of their sum.
    """

    horizon: int
    knee: float | None
    future: Units
    past: Units
    static_centre: NDArray
    static_spread: NDArray
    calendar_keys: list
    closures: list
    usual_scores: NDArray
    own_covariates: NDArray
    members: int
    pooled: NDArray
    effect_spread: float = 1.0

    @classmethod
    def fit(
        cls, panel: Panel, horizon: int, knee: float | None, count: int, rng: Generator
    ) -> tuple["Encoder", Examples | None]:
        """Also return `count` training rows, if the panel has any."""
        future, past = Units.of(panel.future, panel), Units.of(panel.past, panel)
        view = View(panel, closures_of(panel), knee)
        keys = calendar_keys(view)
        scores = future.scores(panel.future, panel)
        encoder = cls(
            horizon=horizon,
            knee=knee,
            future=future,
            past=past,
            static_centre=panel.statics.mean(axis=0),
            static_spread=np.where(np.ptp(panel.statics, 0) > 0, panel.statics.std(0), np.inf),
            calendar_keys=keys,
            closures=view.closures.shared,
            usual_scores=scores[panel.is_known].mean(axis=0),
            own_covariates=own_covariates(view, scores),
            members=len(panel),
            pooled=np.empty(0),
        )
        common = encoder.common(panel)
        design = encoder._design(panel, common)
        series, starts, ends = checkpoints(view, design)
        moments = moments_at(view, design, series, starts)
        pooled = torch.zeros(len(series), moments.products.shape[1] - 1, dtype=torch.float64)
        for start in np.unique(starts):
            at_start = torch.from_numpy(starts == start)
            pooled[at_start] = pooled_effects(Moments(*(part[at_start] for part in moments)))
        encoder = replace(encoder, pooled=pooled[starts.argmax()].numpy())
        spread = float(encoder._pooled_effect(design)[panel.is_known].std())
        encoder = replace(encoder, effect_spread=spread or 1.0)
        used = starts < ends
        if not (count and used.any()):
            return encoder, None
        effects = own_effects(moments, pooled).float().numpy()
        cases = Cases(encoder._setting(view, design, common), series[used], effects[used])
        return encoder, draw_examples(cases, starts[used], ends[used], horizon, count, rng)

    def view_of(self, panel: Panel) -> View:
        return View(panel, closures_of(panel, self.closures), self.knee)

    @property
    def local_widths(self) -> tuple[int, int]:
        return local_widths(len(self.future.centre), len(self.past.centre), len(self.static_centre))

    def common(self, panel: Panel) -> Common:
        # Series with no dates need not have happened at the same time.
        members = 1 if panel.calendar.edges is None else min(self.members, len(panel))
        scores = self.future.scores(panel.future, panel) - self.usual_scores
        return Common.of(self.view_of(panel), members, scores[..., self.own_covariates])

    def cases(
        self, view: View, common: Common, series: NDArray, origins: NDArray
    ) -> Iterator[tuple[Cases, NDArray]]:
        """Yield a case for each series and origin, a part at a time, with those origins."""
        design = self._design(view.panel, common)
        setting = self._setting(view, design, common)
        size = max(1, MOST_CELLS // max(view.panel.calendar.length, len(self.pooled) ** 2 // 8))
        for first in range(0, len(series), size):
            part, starts = series[first : first + size], origins[first : first + size]
            moments = moments_at(view, design, part, starts)
            effects = own_effects(moments, torch.from_numpy(self.pooled).expand(len(part), -1))
            yield Cases(setting, part, effects.float().numpy()), starts

    def rows(
        self, view: View, common: Common, series: NDArray, origins: NDArray, horizon: int
    ) -> Iterator[Rows]:
        """Yield the rows of each series and origin in turn, one for each step ahead."""
        for part, starts in self.cases(view, common, series, origins):
            reader = RowReader(part)
            for rows in blocks(len(starts) * horizon):
                cases, ahead = np.divmod(rows, horizon)
                yield reader.read(cases, starts[cases], starts[cases] + ahead, every_slot=False)

    def _design(self, panel: Panel, common: Common) -> Design:
        design = Design.of(panel, self.future, self.past, self.horizon, self.calendar_keys)
        shared = np.hstack([design.shared_terms, common.covariates], dtype=np.float32)
        return replace(design, shared_terms=shared)

    def _pooled_effect(self, design: Design) -> NDArray:
        """The covariates' part alone."""
        return design.terms @ self.pooled[: design.terms.shape[2]].astype(np.float32)

    def _setting(self, view: View, design: Design, common: Common) -> Setting:
        panel = view.panel
        flags = design.future[..., self.future.is_flag] > 0.5
        shares = self.usual_scores[self.future.is_flag].clip(1e-3, 1 - 1e-3)
        rarity = np.where(flags, -np.log(shares), -np.log1p(-shares)).max(axis=2, initial=0)
        codes = flags @ np.random.default_rng(0).integers(1, 2**30, flags.shape[2])
        events = np.where(panel.calendar.holiday > 0, -panel.calendar.holiday, codes)
        sizes = np.round(self._pooled_effect(design) / (CONDITION_WIDTH * self.effect_spread))
        conditions = codes * 64 + sizes.clip(-31, 31).astype(int)
        return Setting(
            view=view,
            design=design,
            lookups=Lookups(panel.calendar, events, conditions, view.is_real),
            events=events,
            rarity=rarity.astype(np.float32),
            common=common.path,
            members=common.members,
            statics=((panel.statics - self.static_centre) / self.static_spread).clip(-4, 4),
        )
