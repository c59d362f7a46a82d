"""The answer that `compare` gives."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import gmean

from darts_cz.evaluation import breakdowns
from darts_cz.evaluation.holdout import Holdout
from darts_cz.evaluation.runner import Failure
from darts_cz.evaluation.scoring import Score
from darts_cz.evaluation.statistics import Ratio, has_error, mean_error, paired_ratio, step_down
from darts_cz.files import write_atomically
from darts_cz.reports import pages, plots

NAIVE = "seasonal naive"
NAMED_AT_MOST = 10  # Skipped series with a note each. The rest share one, to keep the notes short.
PLOTTED_CANDIDATES = 2  # The best few beside the reference, so that the lines can be told apart.


class Row(NamedTuple):
    model: str
    augment: str


@dataclass(frozen=True, repr=False)
class Comparison:
    """Every candidate's fits on the same seeds.

    Attributes
    ----------
    results
        Each fit's score or failure, by the candidate's name and the seed. The first candidate is
        the reference: `"none"`, or among several models the first without augmentation.
    baselines
        The scores of the simple forecasts, the seasonal-naive one first.
    rows
        Among several models, each candidate's model and augmenter.
    """

    backtest: Holdout
    results: dict[str, dict[int, Score | Failure]]
    baselines: dict[str, Score]
    training_notes: list[str]
    rows: dict[str, Row]

    @property
    def reference(self) -> str:
        return next(iter(self.results))

    @property
    def naive(self) -> Score:
        return self.baselines[NAIVE]

    @property
    def season(self) -> int:
        """The period that the seasonal-naive forecast repeats."""
        return self.backtest.scorer.season

    def table(self) -> pd.DataFrame:
        """One row for each candidate, the reference first and the baselines last.

        `error` is in the data's units, `ratio` is over the reference's error, `ci_low` and
        `ci_high` bound that ratio, and `seconds` is the mean time of a fit with its backtest.
        """
        if not self.rows:
            return self._table.copy()
        rows = [self.rows.get(name, Row(name, "none")) for name in self._table.index]
        return pd.DataFrame(rows, self._table.index).join(self._table)

    def accuracy(self) -> pd.DataFrame:
        """Each row's misses in plain terms, over all series together.

        `mae` is the mean miss in the data's units. `wape` is that, and `bias` the mean of the
        forecast less the outcome, as a share of the outcomes' mean size.
        """
        rows = {}
        weights = np.isfinite(self.naive.losses).sum(axis=1)
        for name in self._table.index:
            if fits := self.fits(name).values():
                parts = np.mean([[f.miss, f.bias, f.size, f.coverage] for f in fits], axis=0)
                miss, bias, size, coverage = np.nan_to_num(parts) @ weights / weights.sum()
                rows[name] = miss, miss / (size or np.nan), bias / (size or np.nan), coverage
        table = pd.DataFrame(rows, ["mae", "wape", "bias", "coverage"]).T
        return table.drop(columns=[] if self.backtest.scorer.interval else ["coverage"])

    def scores(self) -> pd.DataFrame:
        """The error of every forecast: one row for each fit, series, component and start."""
        real = self.backtest.real
        fits = [(name, *fit) for name in self._table.index for fit in self.fits(name).items()]
        frames = []
        for row, index in enumerate(self.backtest.origins):
            series = real.series[index]
            starts = self.naive.starts_of(row)
            units = slice(row * series.width, (row + 1) * series.width)
            losses = np.stack([score.losses[units, : len(starts)] for _, _, score in fits])
            fit, component, origin = np.indices(losses.shape).reshape(3, -1)
            columns = {
                "augment": np.array([name for name, _, _ in fits])[fit],
                "seed": pd.array([seed for _, seed, _ in fits], dtype="Int64")[fit],
                "series": real.names[index],
                "component": series.components[component],
                "start": series.time_index[starts[origin]],
                "error": losses.ravel(),
            }
            frames.append(pd.DataFrame(columns))
        scores = pd.concat(frames, ignore_index=True)
        if not self.rows:
            return scores
        named = self.table().loc[scores.augment]
        return scores.assign(augment=named.augment.to_numpy(), model=named.model.to_numpy())

    def forecasts(self) -> pd.DataFrame:
        """Every forecast beside the `actual`, in a column for each candidate, from its first seed.

        `origin` is the last time that a forecast had seen.
        """
        fits = {name: next(iter(self.fits(name).values())) for name in self._finished}
        return breakdowns.forecasts_table(self.backtest, fits)

    def misses(self, by: str = "series") -> pd.DataFrame:
        """Each candidate's mean absolute error, with a row for each `"series"` or each `"step"`."""
        fits = {name: list(self.fits(name).values()) for name in self._finished}
        return breakdowns.misses_table(self.backtest, fits, by)

    def fits(self, name: str) -> dict[int | None, Score]:
        """A candidate's fits that finished, by seed."""
        if name in self.baselines:
            return {None: self.baselines[name]}
        return {seed: fit for seed, fit in self.results[name].items() if isinstance(fit, Score)}

    @property
    def failures(self) -> dict[tuple[str, int], str]:
        """Why each fit that failed or diverged did, by candidate and seed."""
        return {
            (name, seed): fit.reason
            for name, fits in self.results.items()
            for seed, fit in fits.items()
            if isinstance(fit, Failure)
        }

    @property
    def skipped(self) -> dict[str, str]:
        """Why each series that was not scored was left out, by name."""
        return self.backtest.skipped

    def answer(self) -> str:
        """What has the lowest error, and how sure that is, in a few sentences."""
        table, tried = self._table, self._tried
        if table.error.isna().all():
            return "Without augmentation there is no error, so there is nothing to improve."
        best: Any = table.sort_values("error", kind="stable").iloc[0]
        name = {"none": "No augmentation", NAIVE: "The seasonal-naive forecast"}.get(best.name)
        text = f"{name or best.name} has the lowest error, {pages.significant(best.error)}"
        if best.name == self.reference:
            worse = "other one is clearly worse" if self.rows else "candidate clearly does harm"
            harms = tried.verdict == "worse"
            text += "." if harms.all() else ", but its lead is not certain."
            if len(harms) and harms.all():
                text += f" Every {worse}."
        else:
            text += f", which is {1 - best.ratio:.0%} below that of {self.reference}. That gain is "
            text += "clear." if best.verdict == "better" else "not certain: it could be chance."
        better = tried.index[tried.verdict == "better"]
        others = [candidate for candidate in better if candidate != best.name]
        if others:
            text += f" Clearly better than {self.reference}, with a higher error: "
            text += f"{', '.join(others)}."
        if failed := dict.fromkeys(name for name, _ in self.failures):
            text += f" Fits failed for {', '.join(failed)}: see the notes."
        return text

    def notes(self) -> list[str]:
        """What the table assumes, and what it leaves out."""
        return [*self._assumptions(), *self.caveats()]

    def caveats(self) -> list[str]:
        """The notes on the series that were not scored, and on the fits that failed."""
        skipped = list(self.skipped.items())
        caveats = [f"Not scored: {name} {reason}." for name, reason in skipped[:NAMED_AT_MOST]]
        remaining = [name for name, _ in skipped[NAMED_AT_MOST:]]
        if remaining:
            caveats.append(f"Also not scored: {', '.join(remaining)}.")
        for (name, seed), reason in self.failures.items():
            caveats.append(f"Failed: {name} with seed {seed}: {reason}")
        return caveats

    def plot(self) -> plots.NotebookFigure:
        """Draw each candidate's ratio with its interval."""
        return plots.ratios(self._table)

    def plot_forecasts(self) -> plots.NotebookFigure:
        """Draw the forecasts against the truth, for the first few series."""
        tried = self._tried.error.dropna().nsmallest(PLOTTED_CANDIDATES)
        lines = {
            name: np.mean([fit.shown for fit in self.fits(name).values()], axis=0)
            for name in [self.reference, *tried.index]
        }
        real = self.backtest.real
        tested = list(self.backtest.origins)
        panels = []
        for unit in range(lines[self.reference].shape[1]):
            row, component = divmod(unit, real.series[0].width)
            [series] = real.take([tested[row]]).weighted_series()
            title = f"{real.names[tested[row]]}: {series.components[component]}"
            truth = pd.Series(series.values()[:, component], series.time_index)
            points = {name: values[0, unit] for name, values in lines.items()}
            best = list(lines.values())[min(1, len(tried))]
            band = best[1:, unit] if self.backtest.scorer.interval else None
            panels.append(plots.Panel(title, truth, int(self.naive.starts[row, 0]), points, band))
        return plots.forecasts(panels)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return a self-contained report, and write it to `path` if one is given."""
        figures = {"ratios": self.plot(), "forecasts": self.plot_forecasts()}
        tables = {
            "table": pages.rounded(self._table),
            "accuracy": pages.plain_terms(self.accuracy()),
        }
        page = pages.render("report.html", figures, result=self, **tables)
        if path is not None:
            write_atomically(path, page.encode())
        return page

    def __repr__(self) -> str:
        table = pages.rounded(self._table).to_string(index_names=False)
        return "\n".join([table, "", self.answer(), "", *self.notes()])

    def _repr_html_(self) -> str:
        return pages.render("summary.html", {}, result=self, table=pages.rounded(self._table))

    @cached_property
    def _usable(self) -> NDArray:
        return has_error(np.stack([fit.losses for fit in self.fits(self.reference).values()]))

    @property
    def _finished(self) -> list[str]:
        return [name for name in [*self.results, *self.baselines] if self.fits(name)]

    @property
    def _tried(self) -> pd.DataFrame:
        return self._table.drop([self.reference, *self.baselines])

    @cached_property
    def _table(self) -> pd.DataFrame:
        overlap = self.backtest.horizon / self.backtest.stride
        paired = {name: self._paired(name) for name in [*self.results, *self.baselines]}
        tests = {
            name: partial(paired_ratio, *pair, overlap) for name, pair in paired.items() if pair
        }
        ratios = step_down({name: tests[name] for name in [*self.results][1:] if name in tests})
        ratios |= {name: tests[name](1) for name in self.baselines if name in tests}
        ratios[self.reference] = Ratio(1.0, 1.0, 1.0)
        rows = [
            self._row(name, ratios[name], *pair) if pair else {"verdict": "unclear"}
            for name, pair in paired.items()
        ]
        index = pd.Index(list(paired), name="candidate" if self.rows else "augment")
        columns = ["error", "ratio", "ci_low", "ci_high", "verdict", "coverage", "width", "seconds"]
        unused = [] if self.backtest.scorer.interval else ["coverage", "width"]
        return pd.DataFrame(rows, index).reindex(columns=columns).drop(columns=unused)

    def _paired(self, name: str) -> tuple[NDArray, NDArray] | None:
        """A row's losses and the reference's, on the seeds that both finished."""
        plain = self.fits(self.reference)
        fits: dict[int | None, Score]
        if name in self.baselines:
            fits = dict.fromkeys(plain, self.baselines[name])
        else:
            fits = self.fits(name)
        seeds = [seed for seed in plain if seed in fits]
        if not seeds or not self._usable.any():
            return None
        losses = np.stack([fits[seed].losses[self._usable] for seed in seeds])
        reference = np.stack([plain[seed].losses[self._usable] for seed in seeds])
        return losses, reference

    def _row(self, name: str, ratio: Ratio, losses: NDArray, reference: NDArray) -> dict[str, Any]:
        fits = self.fits(name).values()
        # The seeds that failed might have been the bad ones.
        incomplete = len(losses) < len(self.fits(self.reference)) and ratio.verdict == "better"
        width = np.mean([fit.width for fit in fits], axis=0)
        return {
            "error": mean_error(losses, reference),
            "ratio": ratio.ratio,
            "ci_low": ratio.low,
            "ci_high": ratio.high,
            "verdict": "unclear" if incomplete else ratio.verdict,
            "coverage": float(np.mean([fit.coverage for fit in fits])),
            "width": float(gmean(width[width > 0])) if (width > 0).any() else 0.0,
            "seconds": float(np.mean([fit.seconds for fit in fits])),
        }

    def _assumptions(self) -> Iterator[str]:
        backtest = self.backtest
        seeds = len(self.results[self.reference])
        origins = self.naive.starts.shape[1]
        yield (
            f"Error: {backtest.scorer.name} at horizon {backtest.horizon}, from up to "
            f"{origins} origins after the split, with no refit. Seeds: {seeds}."
        )
        if len(self._usable) > 1:
            yield f"It is the geometric mean over {self._usable.sum()} series or components."
        if len(set(backtest.cuts)) > 1 and not backtest.real.share_a_timeline:
            yield "The series have no dates, so each is split on its own, as unrelated in time."
        if not self._usable.all():
            yield f"{(~self._usable).sum()} with no error to compare against are left out."
        if seeds < 2 or origins < 2:
            yield "A verdict needs two seeds and two origins or more: add seeds, or split earlier."
        else:
            yield "The 95% intervals cover the seeds and the test period, and all candidates."
        if interval := backtest.scorer.interval:
            yield f"Coverage and width are those of the {interval[1] - interval[0]:.0%} interval."
        yield from self.training_notes
        yield f"The seasonal-naive forecast has period {self.season}."
