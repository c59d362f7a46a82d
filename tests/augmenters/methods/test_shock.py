import torch

from darts_cz import Shock


def test_a_spell_starts_in_the_input_and_the_labels_follow_the_last_input():
    x, y = torch.zeros(4000, 20, 1), torch.zeros(4000, 5, 1)
    inputs, labels = Shock(scale=0.3, p=1)(x, y, torch.Generator().manual_seed(0))
    assert not inputs[:, 0].any() and (labels == inputs[:, -1:]).all()
    assert (inputs.diff(dim=1) != 0).sum(dim=1).max() == 2
    lasting = labels[:, 0][labels[:, 0] != 0]
    assert 0.45 < len(lasting) / 4000 < 0.55 and 0.28 < lasting.std() < 0.32
