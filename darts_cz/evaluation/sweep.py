"""How fitted models' errors change as their data's small singular values are scaled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel

from darts_cz.augmenters import ComfortZone
from darts_cz.darts_adapter.networks.probe import losses_by_lambda
from darts_cz.evaluation.data import Data, Many
from darts_cz.reports.plots import NotebookFigure, new_figure

LAMBDAS = tuple(step / 20 for step in range(21))  # From 0 to 1, the real data, in steps of 0.05.


@dataclass(frozen=True, repr=False)
class Sweep:
    losses: pd.DataFrame

    def table(self) -> pd.DataFrame:
        """Each model's loss in a column, indexed by λ. At 1 the data is real."""
        return self.losses.copy()

    def plot(self) -> NotebookFigure:
        figure = new_figure(3.5, 6)
        axes = figure.subplots()
        for name, losses in self.losses.items():
            axes.plot(losses.index, losses, label=str(name).replace("$", r"\$"))
        axes.set(xlabel="λ, the factor on the small singular values", ylabel="Loss")
        axes.legend(frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
        return figure

    def __repr__(self) -> str:
        return repr(self.losses)


def lambda_sweep(
    models: TorchForecastingModel | Mapping[str, TorchForecastingModel],
    series: Many,
    *,
    past_covariates: Many | None = None,
    future_covariates: Many | None = None,
    rho: float = 0.9,
    lams: Sequence[float] = LAMBDAS,
) -> Sweep:
    """Measure fitted models' loss on windows whose small singular values are scaled by each λ.

    Parameters
    ----------
    models
        One fitted model, drop-in or plain, or several by name.
    series, past_covariates, future_covariates
        Scaled as they were for `fit`. Up to 64 shuffled batches of their windows are used.
    """
    rho = ComfortZone(rho=rho).rho
    data = Data.of(series, past_covariates=past_covariates, future_covariates=future_covariates)
    named = models if isinstance(models, Mapping) else {type(models).__name__: models}
    for name, model in named.items():
        if not isinstance(model, TorchForecastingModel) or not model.model_created:
            raise ValueError(f"{name} must be a Darts torch model that has been fitted.")
        if model.model.n_targets != data.series[0].width:
            raise ValueError(f"{name} was fitted on series of {model.model.n_targets} components.")
    losses = {
        name: losses_by_lambda(model, data.series, data.covariates, lams, rho)
        for name, model in named.items()
    }
    return Sweep(pd.DataFrame(losses, index=pd.Index(lams, name="lambda")))
