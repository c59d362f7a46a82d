"""Turns a reproduction's fits into a table beside the published figures, a CSV and a plot."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gmean
from sklearn import metrics

from darts_cz.evaluation.statistics import paired_ratio
from darts_cz.reports.plots import new_figure

PUBLISHED = Path(__file__).with_name("published")
CLEAR_LOSS = 1.02  # The summary counts ratios above this, and not every slight loss.
HIGHEST_DRAWN = 10  # An interval can be infinite, which cannot be drawn.


def errors(actual: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """The paper's three measures. MAPE is in percent, and leaves out actual values of zero."""
    return {
        "rmse": metrics.mean_squared_error(actual, predicted) ** 0.5,
        "mape": 100 * np.abs(1 - predicted[actual != 0] / actual[actual != 0]).mean(),
        "r2": metrics.r2_score(actual, predicted),
    }


def chosen_on_validation(fits: pd.DataFrame, cell: list[str]) -> pd.DataFrame:
    """Keep, for each method and seed, the setting whose validation loss is lowest."""
    best = fits.groupby([*cell, "method", "seed"], sort=False).validation.idxmin()
    return fits.loc[best]


def summarise(
    fits: pd.DataFrame,
    cell: list[str],
    measures: list[str],
    paired_by: tuple[str, ...] = ("seed",),
) -> pd.DataFrame:
    """Average each cell's methods over their fits, and pair them with "none" as `compare` does.

    A fit has a `method` and `(1, origins)` `losses`; its `horizon`, if any, is how many origins
    share a step. `sd` is over the fits, for the first measure.
    """
    rows = {}
    for key, in_cell in fits.groupby(cell, sort=False):
        plain = in_cell[in_cell.method == "none"].set_index([*paired_by]).losses
        overlap = in_cell.horizon.max() if "horizon" in in_cell else 1
        for method, method_fits in in_cell.groupby("method", sort=False):
            scores = method_fits[measures]
            row = {"fits": len(scores), **scores.mean(), "sd": scores[measures[0]].std()}
            losses = method_fits.set_index([*paired_by]).losses
            both = losses.index.intersection(plain.index)
            if method != "none" and len(both):
                paired = paired_ratio(np.stack(losses[both]), np.stack(plain[both]), overlap, 1)
                row |= {"ratio": paired.ratio, "low": paired.low, "high": paired.high}
            rows[*key, method] = row
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis([*cell, "method"])
    return table.reindex(columns=["fits", measures[0], "sd", *measures[1:], "ratio", "low", "high"])


def beside_published(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Add the published figures of the cells that were run, those of other methods included."""
    published = pd.read_csv(PUBLISHED / f"{name}.csv", comment="#").rename(
        columns=lambda column: column if column in table.index.names else f"published_{column}"
    )
    keys = [level for level in table.index.names if level in published]
    cells = table.index.to_frame(index=False).drop(columns="method").drop_duplicates()
    published = cells.merge(published, on=keys[:-1]).set_index(table.index.names)
    rows = table.index.union(published.index, sort=False)
    order = pd.MultiIndex.from_frame(cells).get_indexer(rows.droplevel("method").to_flat_index())
    return table.join(published, how="outer").reindex(rows[np.argsort(order, kind="stable")])


def print_gains(table: pd.DataFrame, measure: str) -> None:
    """Sum up `auto` and comfort-zone over all cells, by a measure where lower is better."""
    ours = table[measure].unstack("method")
    published = table.get(f"published_{measure}", table[measure] * np.nan)
    best = published.unstack("method").min(axis=1).dropna()
    for method in ours.columns.intersection(["auto", "cz", "best cz"]):
        ratios = (ours[method] / ours["none"]).dropna()
        if len(ratios):
            line = f"{method} gains {1 - gmean(ratios):+.1%} in {measure} over {len(ratios)} cells"
            line += f", loses over {CLEAR_LOSS - 1:.0%} in {(ratios > CLEAR_LOSS).sum()}"
            wins = (ours[method][best.index] < best).sum()
            beats = f", and beats the best published figure in {wins} of {len(best)}"
            print(f"{line}{beats if len(best) else ''}.")


def ratio_figure(table: pd.DataFrame, error: str) -> Figure:
    """One row for each cell, with each method's ratio and its 95% interval."""
    rows = table.dropna(subset="ratio")
    cells = rows.index.droplevel("method").unique()
    methods = rows.index.unique("method")
    figure = new_figure(1.6 + 0.12 * len(cells) * (len(methods) + 1))
    axes = figure.subplots()
    for offset, method in enumerate(methods, start=1):
        method_rows = rows.xs(method, level="method")
        places = cells.get_indexer(method_rows.index) + offset / (len(methods) + 1) - 0.5
        [dots] = axes.plot(method_rows.ratio, places, "o", markersize=4, label=method)
        highs = method_rows.high.clip(upper=HIGHEST_DRAWN)
        axes.hlines(places, method_rows.low, highs, dots.get_color(), linewidth=1)
    axes.axvline(1, color="black", linewidth=1)
    for edge in np.arange(len(cells) - 1) + 0.5:
        axes.axhline(edge, color="lightgrey", linewidth=0.5)
    axes.set_yticks(range(len(cells)), [" ".join(map(str, cell)) for cell in cells])
    ends = [*rows.ratio, 1]
    axes.set(xlabel=f"Ratio to no augmentation: {error}", ylim=(len(cells) - 0.4, -0.6))
    axes.set_xlim(min(ends) - 0.15, max(ends) + 0.15)
    if len(methods):
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def finish(
    table: pd.DataFrame, fits: pd.DataFrame, options: Namespace, error: str, **figures: Figure
) -> None:
    """Print the table; write it, each fit's figures and the plots. `error` names the losses."""
    print(table.to_string(float_format="{:.4g}".format, na_rep=""))
    print(f"ratio: {error} over that of none, with its 95% interval from low to high.")
    figures["ratios"] = ratio_figure(table, error)
    table.to_csv(options.output / "table.csv")
    scalar = [column for column in fits if np.ndim(fits[column].iloc[0]) == 0]
    fits[scalar].to_csv(options.output / "fits.csv", index=False)
    for name, figure in figures.items():
        figure.savefig(options.output / f"{name}.png", dpi=130)
    written = ["table.csv", "fits.csv", *(f"{name}.png" for name in figures)]
    print(f"Wrote {', '.join(written)} in {options.output}.")
