import torch

from darts_cz import Window


def test_another_row_is_one_of_the_same_batch():
    rows = torch.arange(6.0).view(6, 1, 1)
    others = Window(rows, 1, 1, batches=2).from_other_rows(rows)
    assert others.flatten().tolist() == [2, 0, 1, 5, 3, 4]


def test_changes_to_the_input_add_up_and_spare_labels_that_overlap_it():
    change = torch.ones(1, 3, 1)
    window = Window(torch.zeros(1, 4, 1), 3, 1).plus_input(change).plus_input(2 * change)
    assert window.inputs.flatten().tolist() == [3, 3, 3]
    assert window.labels.flatten().tolist() == [0, 0, 0]
