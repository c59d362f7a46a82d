"""What a model's likelihood or loss allows an augmenter to do."""

import re
from typing import Any

from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel
from darts.utils.likelihood_models.base import Likelihood, LikelihoodType
from torch import Tensor, nn

from darts_cz.augmenters import Augmenter, standalone
from darts_cz.augmenters.core.traits import LikelihoodRule

# Any real number is a valid label under these, so an augmenter may move the labels.
UNBOUNDED = (
    LikelihoodType.Gaussian,
    LikelihoodType.Cauchy,
    LikelihoodType.Gumbel,
    LikelihoodType.Laplace,
    LikelihoodType.MultiQuantile,
    LikelihoodType.Quantile,
)
LOSS_SETTINGS = (
    *("criterion", "loss", "loss_function", "objective"),
    *("app", "application", "objective_type"),  # LightGBM's other names for its objective.
)
# Words in the names of the losses and estimators that take only some labels.
BOUNDED_LOSSES = re.compile(
    "poisson|tweedie|gamma|entropy|xentlambda|logistic|logloss|binary|squaredlog", re.IGNORECASE
)
# The modules of a model's base classes, where none of them is a user's.
OWN_CLASSES = ("darts.", "darts_cz.", "abc", "builtins", "typing")
# Their labels are whole numbers, so simulated ones are rounded.
DISCRETE = (
    LikelihoodType.Bernoulli,
    LikelihoodType.Geometric,
    LikelihoodType.NegativeBinomial,
    LikelihoodType.Poisson,
)


class BoundedObjective(Likelihood):
    """Stands for an estimator's loss that takes only some labels, such as counts or shares."""

    def __init__(self) -> None:
        super().__init__(LikelihoodType.Gamma, [])


def likelihood_of(regression: Any) -> Likelihood | None:
    """A regression model's own, or a stand-in where its estimator takes only some labels."""
    likelihood = getattr(regression, "_likelihood", None)
    given = _settings(regression)
    estimator = given.get("model")
    settings = given | getattr(estimator, "get_params", dict)()
    # A pipeline's settings are named "step__setting", and hold its estimators too.
    losses = [value for name, value in settings.items() if name.split("__")[-1] in LOSS_SETTINGS]
    estimators = [type(value).__name__ for value in (estimator, *settings.values())]
    if likelihood is None and BOUNDED_LOSSES.search(str(losses + estimators)):
        return BoundedObjective()
    return likelihood


def has_squared_error(model: Any) -> bool:
    """Whether its loss is known to be that. An estimator or a loss of the user's may be any."""
    if not all(base.__module__.startswith(OWN_CLASSES) for base in type(model).__mro__):
        return False  # A subclass of the user's may have set any loss.
    if isinstance(model, TorchForecastingModel):
        loss = model.model_params.get("loss_fn")
        return loss is None or type(loss) is nn.MSELoss
    return all(_settings(model).get(name) is None for name in (*LOSS_SETTINGS, "model"))


def is_bounded(likelihood: Likelihood | None) -> bool:
    """Whether some real numbers are not valid labels, as with counts and shares."""
    return likelihood is not None and likelihood.type not in UNBOUNDED


def allows(likelihood: Likelihood | None, rule: LikelihoodRule) -> bool:
    if likelihood is None or rule in ("input", "any"):
        return True
    return rule == "unbounded" and not is_bounded(likelihood)


def allowed_by(likelihood: Likelihood | None) -> list[Augmenter]:
    """The built-in augmenters that it takes, at their defaults."""
    built_in = (known() for known in standalone())
    return [
        augmenter for augmenter in built_in if allows(likelihood, augmenter.traits.with_likelihood)
    ]


def valid_labels(likelihood: Likelihood, labels: Tensor, low: Tensor, span: Tensor) -> Tensor:
    """Undo the rounding that would put simulated labels outside what a bounded likelihood takes."""
    labels = labels.clamp(low, low + span).to(labels.dtype)
    if likelihood.type is LikelihoodType.Dirichlet:
        return labels / labels.sum(dim=2, keepdim=True)
    return labels.round() if likelihood.type in DISCRETE else labels


def check_likelihood(augmenter: Augmenter, likelihood: Likelihood | None) -> None:
    for part in augmenter.walk():
        if not allows(likelihood, part.traits.with_likelihood):
            harm = "make its labels invalid" if is_bounded(likelihood) else "distort its intervals"
            accepted = sorted(known.name for known in allowed_by(likelihood))
            raise ValueError(
                f"{part} cannot be used with {type(likelihood).__name__}: it would {harm}. "
                f"At their defaults, these can: {', '.join(accepted)}."
            )


def _settings(regression: Any) -> dict[str, Any]:
    """`kwargs` holds those that a subclass has passed on to its estimator."""
    return regression.model_params | getattr(regression, "kwargs", {})
