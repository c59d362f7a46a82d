"""Which augmenters a likelihood allows."""

from darts.utils.likelihood_models.base import Likelihood, LikelihoodType

from darts_cz.augmenters import CATALOGUE, Augmenter
from darts_cz.augmenters.base import LikelihoodRule
from darts_cz.augmenters.combinators import Group

UNBOUNDED = (
    LikelihoodType.Gaussian,
    LikelihoodType.Cauchy,
    LikelihoodType.Gumbel,
    LikelihoodType.Laplace,
    LikelihoodType.Quantile,
)


def is_bounded(likelihood: Likelihood | None) -> bool:
    """Whether some real numbers are not valid labels, as with counts and shares."""
    return likelihood is not None and likelihood.type not in UNBOUNDED


def allows(likelihood: Likelihood | None, rule: LikelihoodRule) -> bool:
    if likelihood is None or rule == "input":
        return True
    return rule == "unbounded" and not is_bounded(likelihood)


def check_likelihood(augmenter: Augmenter, likelihood: Likelihood | None) -> None:
    for part in augmenter.walk():
        if not allows(likelihood, part.likelihood_rule()):
            harm = "make its labels invalid" if is_bounded(likelihood) else "distort its intervals"
            accepted = sorted(
                name
                for name, known in CATALOGUE.items()
                if allows(likelihood, known.with_likelihood) and not issubclass(known, Group)
            )
            raise ValueError(
                f"{part} cannot be used with {type(likelihood).__name__}: it would {harm}. "
                f"At their defaults, these can: {', '.join(accepted)}."
            )
