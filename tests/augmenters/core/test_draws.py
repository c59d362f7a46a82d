import pytest
import torch
from scipy import stats

from darts_cz.augmenters.core import draws

SHAPE, LIKE = (64, 100, 5), torch.zeros(1)


@pytest.mark.parametrize(("draw", "law"), [(draws.normal, "norm"), (draws.uniform, "uniform")])
def test_a_large_draw_follows_its_law_repeats_and_is_the_callers_own(draw, law):
    first = draw(SHAPE, LIKE, torch.Generator().manual_seed(0))
    assert first.shape == SHAPE and stats.kstest(first.flatten(), law).pvalue > 0.01
    kept = first.clone()
    first.zero_()
    generator = torch.Generator().manual_seed(0)
    again, following = draw(SHAPE, LIKE, generator), draw(SHAPE, LIKE, generator)
    assert torch.equal(again, kept)
    rows = torch.cat([again, following]).flatten(1)
    assert (rows.corrcoef() - torch.eye(len(rows))).abs().max() < 0.25
