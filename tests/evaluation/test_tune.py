from dataclasses import dataclass
from typing import Annotated

import pandas as pd
import pytest
from darts.utils.likelihood_models.torch import PoissonLikelihood
from support import as_series, plain, recording_fits, seasonal

import darts_cz
from darts_cz import Augmenter, Search


def tune(series=None, n_trials=9, model=None, **options):
    model = model or plain("DLinearModel", n_epochs=6, optimizer_kwargs={"lr": 0.03})
    series = seasonal(120) if series is None else series
    return darts_cz.tune(model, series, n_trials, n_jobs=1, verbose=False, **options)


@dataclass(frozen=True)
class Mislabel(Augmenter):
    offset: Annotated[float, Search(1.0, 9.0)] = 1.0

    def draw(self, window, generator):
        return lambda other: other.plus(self.offset).plus_input(0 * other.inputs - self.offset)


def test_the_best_trial_is_the_lowest_of_a_compare_on_the_validation_part():
    study = tune()
    table = study.table()
    assert len(table) == 9 and {"none", "auto", "cz"} <= set(table.augment)
    assert (
        table.augment.iloc[0] == str(study.best) and darts_cz.parse(str(study.best)) == study.best
    )
    model = plain("DLinearModel", n_epochs=6, optimizer_kwargs={"lr": 0.03})
    checked = darts_cz.compare(model, seasonal(120)[:96], "cz", 3, split=0.75, n_jobs=1).table()
    assert table.set_index("augment").ratio["cz"] == pytest.approx(checked.ratio["cz"])


def test_none_wins_when_everything_harms_and_weak_trials_are_pruned():
    with recording_fits() as batches:
        study = tune(n_trials=13, augment=Mislabel())
    table = study.table()
    assert study.best == darts_cz.NoAugmentation() and table.augment.nunique() > 10
    assert (table.state == "pruned").any() and len(batches) < 13 * 3 * 6 * 2


def test_the_test_period_has_no_say_and_a_rerun_is_cached():
    values = seasonal(120).values()
    values[96:] = 1e3
    first = tune(cache="cache", augment="cz + noise")
    with recording_fits() as batches:
        second = tune(as_series(values), cache="cache", augment="cz + noise")
    pd.testing.assert_frame_equal(first.table(), second.table())
    assert not batches and first.table().augment.str.contains(r"cz\(.*noise\(").any()


def test_only_what_a_likelihood_allows_is_tried():
    counts = as_series((seasonal(120).values() * 9).round())
    model = plain("DLinearModel", likelihood=PoissonLikelihood())
    assert "fail" not in set(tune(counts, 12, model, seeds=1, num_samples=5).table().state)


def test_fewer_trials_than_candidates():
    assert len(tune(n_trials=2, augment=["cz", "mixup", "noise"], seeds=1).table()) == 2
