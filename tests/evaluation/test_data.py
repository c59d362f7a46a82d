from support import seasonal

from darts_cz.evaluation.data import Data


def test_a_share_of_a_ragged_panel_is_one_of_all_its_values_and_falls_on_one_date():
    data = Data.of([seasonal(100), seasonal(100)[60:]])
    assert data.lengths_before(0.5) == [65, 5]
    assert data.lengths_before(70) == [70, 10]
