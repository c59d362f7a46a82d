"""Random numbers for augmenters. They are drawn on the CPU, so a seed means the same anywhere."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeAlias

import torch
from scipy.special import betaincinv
from torch import Generator, Tensor

Random: TypeAlias = Generator | tuple[Generator, ...] | None
"""A generator; or one for each batch of a window that holds several, which draws for its rows."""

# Drawing more numbers than this would take much of a step, so they are read from a pool.
MOST_DRAWN = 2**13
SMALLEST_POOL = 2**20  # Large, so that two rows seldom read the same stretch.
SHORTEST_POOLED = 8  # A pooled row still draws its start, so a shorter one would save little.


def uniform(shape: tuple[int, ...], like: Tensor, generator: Random) -> Tensor:
    return _drawn(torch.rand, shape, like, generator)


def normal(shape: tuple[int, ...], like: Tensor, generator: Random) -> Tensor:
    return _drawn(torch.randn, shape, like, generator)


def fraction(generator: Random) -> Any:
    """A uniform number, or an array with one for each batch."""
    drawn = _by_batch(partial(torch.rand, dtype=torch.float32), len(_each(generator)), generator)
    return drawn.double().numpy() if isinstance(generator, tuple) else drawn.item()


def beta(alpha: float, generator: Random) -> Any:
    # torch's own Beta takes no generator.
    return betaincinv(alpha, alpha, fraction(generator))


def partners(like: Tensor, generator: Random) -> Tensor:
    """Pair each row with another of its batch."""
    order = _by_batch(torch.randperm, len(like), generator).view(len(_each(generator)), -1)
    paired = torch.empty_like(order).scatter_(1, order, order.roll(1, dims=1))
    if len(order) > 1:
        paired += order.shape[1] * torch.arange(len(order))[:, None]
    return paired.flatten().to(like.device)


def shuffle_top(scores: Tensor, count: int, generator: Random) -> Tensor:
    """Return an order for each row of `scores` that permutes only its `count` highest places."""
    top = scores.topk(count, dim=1).indices
    shuffled = top.gather(1, uniform(top.shape, scores, generator).argsort(dim=1))
    in_place = torch.arange(scores.shape[1], device=scores.device).expand_as(scores)
    return in_place.scatter(1, top, shuffled)


def _each(generator: Random) -> tuple[Generator | None, ...]:
    return generator if isinstance(generator, tuple) else (generator,)


def _by_batch(sampler: Callable[..., Tensor], rows: int, generator: Random) -> Tensor:
    """Join what each batch's generator draws for its share of the rows."""
    if not isinstance(generator, tuple):
        return sampler(rows, generator=generator, device="cpu")
    count = rows // len(generator)
    return torch.cat([sampler(count, generator=stream, device="cpu") for stream in generator])


def _drawn(
    sampler: Callable[..., Tensor], shape: tuple[int, ...], like: Tensor, generator: Random
) -> Tensor:
    """In a large draw, each row is a stretch of one fixed pool, from a random start of its own."""
    rows, length = shape[0], math.prod(shape[1:])

    def afresh(count: int, **options: Any) -> Tensor:
        return sampler((count, *shape[1:]), dtype=torch.float32, **options)

    per_batch = rows // len(_each(generator)) * length
    if per_batch <= MOST_DRAWN or length < SHORTEST_POOLED:
        return _by_batch(afresh, rows, generator).to(like)
    pool = _pool(sampler, max(SMALLEST_POOL, 2 << length.bit_length()), like.device)
    starts = _by_batch(
        lambda count, **options: torch.randint(len(pool) - length, (count,), **options),
        rows,
        generator,
    )
    if like.is_cpu:
        drawn = pool.unfold(0, length, 1).index_select(0, starts)
    else:  # Some devices would copy that view of every stretch.
        drawn = pool[starts.to(like.device)[:, None] + torch.arange(length, device=like.device)]
    return drawn.view(shape).to(like)


@lru_cache(maxsize=4)
def _pool(sampler: Callable[..., Tensor], size: int, device: torch.device) -> Tensor:
    generator = Generator().manual_seed(size)
    return sampler(size, generator=generator, dtype=torch.float32, device="cpu").to(device)
