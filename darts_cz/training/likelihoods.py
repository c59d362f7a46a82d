"""Which augmenters a likelihood allows."""

from darts.utils.likelihood_models.base import Likelihood, LikelihoodType

from darts_cz.augmenters import CATALOGUE, Augmenter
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


def allows(likelihood: Likelihood | None, augmenter: Augmenter | type[Augmenter]) -> bool:
    rule = augmenter.with_likelihood
    return (
        likelihood is None or rule == "input" or (rule != "refused" and not is_bounded(likelihood))
    )


def check_likelihood(augmenter: Augmenter, likelihood: Likelihood | None) -> None:
    for part in augmenter.walk():
        if not allows(likelihood, part):
            harm = "make its labels invalid" if is_bounded(likelihood) else "distort its intervals"
            accepted = sorted(
                name
                for name, known in CATALOGUE.items()
                if allows(likelihood, known) and not issubclass(known, Group)
            )
            raise ValueError(
                f"{part.name} cannot be used with {type(likelihood).__name__}: it would {harm}. "
                f"These can: {', '.join(accepted)}."
            )
