"""Random numbers for augmenters. They are drawn on the CPU, so a seed means the same anywhere."""

import math
from collections.abc import Callable
from functools import lru_cache

import torch
from scipy.special import betaincinv
from torch import Generator, Tensor

# Drawing more numbers than this would take much of a step, so they are read from a pool.
MOST_DRAWN = 2**13
SMALLEST_POOL = 2**20


def uniform(shape: tuple[int, ...], like: Tensor, generator: Generator | None) -> Tensor:
    return _drawn(torch.rand, shape, like, generator)


def normal(shape: tuple[int, ...], like: Tensor, generator: Generator | None) -> Tensor:
    return _drawn(torch.randn, shape, like, generator)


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


def _drawn(
    sampler: Callable[..., Tensor],
    shape: tuple[int, ...],
    like: Tensor,
    generator: Generator | None,
) -> Tensor:
    """In a large draw, each row is a stretch of one fixed pool, from a random start of its own."""
    rows, length = shape[0], math.prod(shape[1:])
    if rows * length <= MOST_DRAWN or length < 8:
        return sampler(shape, generator=generator, dtype=torch.float32, device="cpu").to(like)
    pool = _pool(sampler, max(SMALLEST_POOL, 2 << length.bit_length()), like.device)
    starts = torch.randint(len(pool) - length, (rows,), generator=generator, device="cpu")
    if like.is_cpu:
        drawn = pool.unfold(0, length, 1).index_select(0, starts)
    else:  # Some devices would copy that view of every stretch.
        drawn = pool[starts.to(like.device)[:, None] + torch.arange(length, device=like.device)]
    return drawn.view(shape).to(like)


@lru_cache(maxsize=4)
def _pool(sampler: Callable[..., Tensor], size: int, device: torch.device) -> Tensor:
    generator = Generator().manual_seed(size)
    return sampler(size, generator=generator, dtype=torch.float32, device="cpu").to(device)
