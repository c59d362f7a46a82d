"""Gives a Darts regression model the `augment` argument."""

import os
from typing import Any

import numpy as np
import pandas as pd

from darts_cz.augmenters import Augmenter
from darts_cz.darts_adapter.data.likelihoods import check_likelihood, likelihood_of
from darts_cz.darts_adapter.drop_in import DropIn
from darts_cz.darts_adapter.regression.lagged import AddedRows
from darts_cz.files import staged


class RegressionMixin(DropIn, family=True):
    """Adds rows of augmented windows to the lagged matrix that the model is fitted on."""

    def _check(self, augmenter: Augmenter) -> None:
        if augmenter.needs_model:
            raise ValueError(
                f"{augmenter} acts on a network's layers, weights or forecasts, and "
                f"{type(self).__name__} is not one. It takes augmenters of the input."
            )
        check_likelihood(augmenter, likelihood_of(self))

    def save(self, path: Any = None, clean: bool = False, **pkl_kwargs: Any) -> None:
        """Save as Darts does, whole or not at all."""
        if not isinstance(path, str | os.PathLike):  # A new file's name, or an open file.
            return super().save(path, clean, **pkl_kwargs)
        with staged(path) as file:
            super().save(file, clean, **pkl_kwargs)

    def _create_lagged_data(self, **arguments: Any) -> tuple[Any, Any, Any]:
        real = features, labels, weights = super()._create_lagged_data(**arguments)
        if not self.__dict__.pop("_trains_next", False):
            return real
        if self.augment is None:
            self._record_choice("none", ())
            return real
        added = AddedRows.of(self, self.augment, arguments, len(labels))
        self._record_choice(added.chosen, added.notes)
        if not len(added.labels):
            return real
        more, _ = self._format_samples(added.features)
        if isinstance(features, pd.DataFrame):  # CatBoost's, with categories.
            features = pd.concat([features, more.astype(features.dtypes)], ignore_index=True)
        else:
            features = _joined(features, more)
        weights = None if weights is None else _joined(weights, added.weights)
        return features, _joined(labels, added.labels), weights

    def _fit_model(self, *args: Any, **kwargs: Any) -> None:
        # Darts makes the training matrix first, and any validation matrix with the same method.
        self._trains_next = True
        super()._fit_model(*args, **kwargs)


def _joined(real: Any, added: Any) -> Any:
    return np.concatenate([real, added.reshape(-1, *real.shape[1:])], dtype=real.dtype)
