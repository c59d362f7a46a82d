"""Random numbers for augmenters. They are drawn on the CPU, so a seed means the same anywhere."""

import torch
from scipy.special import betaincinv
from torch import Generator, Tensor


def uniform(shape: tuple[int, ...], like: Tensor, generator: Generator | None) -> Tensor:
    return torch.rand(shape, generator=generator, dtype=torch.float32, device="cpu").to(like)


def normal(shape: tuple[int, ...], like: Tensor, generator: Generator | None) -> Tensor:
    return torch.randn(shape, generator=generator, dtype=torch.float32, device="cpu").to(like)


def fraction(generator: Generator | None) -> float:
    return torch.rand((), generator=generator, device="cpu").item()


def beta(alpha: float, generator: Generator | None) -> float:
    # torch's own Beta takes no generator.
    return float(betaincinv(alpha, alpha, fraction(generator)))


def partners(like: Tensor, generator: Generator | None) -> Tensor:
    """Pair each row with another."""
    order = torch.randperm(len(like), generator=generator, device="cpu")
    return torch.empty_like(order).scatter_(0, order, order.roll(1)).to(like.device)


def shuffle_top(scores: Tensor, count: int, generator: Generator | None) -> Tensor:
    """Return an order for each row of `scores` that permutes only its `count` highest places."""
    top = scores.topk(count, dim=1).indices
    shuffled = top.gather(1, uniform(top.shape, scores, generator).argsort(dim=1))
    in_place = torch.arange(scores.shape[1], device=scores.device).expand_as(scores)
    return in_place.scatter(1, top, shuffled)
