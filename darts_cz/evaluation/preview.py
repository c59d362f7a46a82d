"""Shows what an augmenter does to real windows, before any training."""

import textwrap

import numpy as np
import torch
from darts.utils.data import SequentialTorchTrainingDataset
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from darts_cz.augmenters import Augmenter, Average, Chain, ComfortZone, Window, parse
from darts_cz.darts_adapter.data.batch_augmenter import BatchAugmenter
from darts_cz.darts_adapter.data.batches import BatchSource
from darts_cz.darts_adapter.networks.probe import shuffled_batches
from darts_cz.evaluation.arguments import check_counts
from darts_cz.evaluation.data import Data, Many
from darts_cz.functional.spectrum import kept_count, singular_values
from darts_cz.reports.plots import NotebookFigure, new_figure

DRAWS = 6
REAL, AUGMENTED = "black", "#e08214"


def preview(
    series: Many,
    augment: Augmenter | str = "cz",
    input_chunk_length: int = 24,
    output_chunk_length: int = 12,
    *,
    windows: int = 2,
    batch_size: int = 32,
    seed: int = 0,
) -> NotebookFigure:
    """Draw real windows with augmented ones, and the singular values of their batch.

    Parameters
    ----------
    series
        One series or many, in any units. The first component is drawn.
    windows
        How many windows of one shuffled batch to show, each under several draws.
    """
    lengths = {"input_chunk_length": input_chunk_length, "output_chunk_length": output_chunk_length}
    check_counts(windows=windows, batch_size=batch_size, **lengths)
    # A fitted network's `chosen_augment` ends with `average`, which changes no window.
    terms = [term for term in Chain.terms(parse(augment)) if not isinstance(term, Average)]
    augmenter, needed = Chain.of(*terms), input_chunk_length + output_chunk_length
    if augmenter.needs_model:
        raise ValueError(f"{augmenter} acts inside a model: preview what it does to the input.")
    usable = [target for target in Data.of(series).series if len(target) >= needed]
    if not usable:
        raise ValueError(f"No series has the {needed} steps that one window needs.")
    dataset = SequentialTorchTrainingDataset(usable, use_static_covariates=False, **lengths)
    source = BatchSource(dataset, None)
    augmenting = BatchAugmenter.of(augmenter, source, dataset.shift)
    batch = next(shuffled_batches(source, batch_size, seed))
    real, generator = augmenting.layout.window(batch), torch.Generator().manual_seed(seed)
    versions = [real, *(augmenting.plan.on_input.apply(real, generator)[0] for _ in range(DRAWS))]

    windows = min(windows, len(real.target))
    figure = new_figure(2.7, 3.2 * (windows + 1))
    *panels, spectrum = figure.subplots(1, windows + 1)
    low, span = batch.target_range()
    for row, axes in enumerate(panels):
        lines = [(low + span * _joined(version))[row, :, 0] for version in versions]
        _draw(axes, np.arange(needed) - input_chunk_length + 1, lines)
        axes.axvline(0.5, color="grey", linestyle=":")
        axes.set_xlabel("Steps after the input")
    zones = (part for part in augmenting.augmenter.walk() if isinstance(part, ComfortZone))
    _draw_spectrum(spectrum, versions, next(zones, ComfortZone()))
    figure.suptitle(textwrap.fill(str(augmenting.augmenter), 110), size=10, parse_math=False)
    return figure


def _joined(window: Window) -> Tensor:
    return torch.cat([window.inputs, window.labels], dim=1)


def _draw(axes: Axes, steps: np.ndarray, lines: list) -> None:
    """The first line is the real one."""
    axes.plot(steps, lines[0], color=REAL, linewidth=1.5, zorder=3, label="real")
    for index, line in enumerate(lines[1:]):
        label = None if index else "augmented"
        axes.plot(steps, line, color=AUGMENTED, linewidth=1, alpha=0.7, label=label)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.spines[["top", "right"]].set_visible(False)


def _draw_spectrum(axes: Axes, versions: list[Window], cz: ComfortZone) -> None:
    spectra = [singular_values(_joined(version).flatten(1)) for version in versions]
    _draw(axes, np.arange(1, len(spectra[0]) + 1), spectra)
    # Centred, or without the labels, it is another matrix that is cut.
    if cz.labels and not cz.center:
        kept = cz.rank_of(versions[0].target.flatten(1)) or kept_count(spectra[0], cz.rho)
        label = f"cut at rank {kept}" if cz.rank else f"cut at ρ = {cz.rho:g}"
        axes.axvline(kept + 0.5, color="grey", label=label)
    if largest := max(map(max, spectra)):
        axes.set(yscale="log", ylim=(largest / 3e3, largest * 1.5))
    axes.set_xlabel("The batch's singular values")
    axes.legend(frameon=False, fontsize=8, loc="upper right")
