"""Runs a reproduction's fits through `compare`'s runner and cache."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import joblib
import pandas as pd

from darts_cz import parse
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.runner import Failure, Fit, Runner, Task

# Table 5's variants of comfort-zone.
ABLATION = ("loss_power=1", "loss_power=2", "part=large, loss_power=1", "where=latent")


def grid(**values: Any) -> pd.DataFrame:
    """Return a row for every combination of the values."""
    return pd.MultiIndex.from_product(values.values(), names=values).to_frame(index=False)


def cz_grid(options: Namespace) -> dict[str, tuple[float, float]]:
    """Comfort-zone's text form at each alpha and rho."""
    return {f"cz(alpha={a}, rho={r})": (a, r) for a in options.alphas for r in options.rhos}


def ordered(plan: pd.DataFrame) -> pd.DataFrame:
    """Drop a plan's repeats, and go seed by seed, so that a stopped run has every method.

    A row has an `augment`, a `seed`, the `method` that it counts for, and the arguments of its
    task. Rows that differ only in their method share one fit.
    """
    plan = plan.drop_duplicates().assign(augmenter=lambda rows: rows.augment.map(cache(parse)))
    return plan.sort_values("seed", kind="stable", ignore_index=True)


def announce(plan: pd.DataFrame, options: Namespace) -> pd.DataFrame:
    """Say how many fits a plan takes, and return it `ordered`."""
    plan = ordered(plan)
    print(f"{len(_distinct(plan)):,} fits. Finished ones are kept in {options.output / 'cache'}.")
    if options.dry_run:
        sys.exit()
    return plan


def run_fits(plan: pd.DataFrame, task: Callable[..., Task], options: Namespace) -> pd.DataFrame:
    """Return an ordered plan's rows that trained, with a column for each part of the results."""
    distinct = _distinct(plan)
    prepared = cache(partial(task, options))
    with quiet():
        fits = [
            Fit(augmenter=row.pop("augmenter"), seed=row.pop("seed"), task=prepared(**row))
            for row in distinct.to_dict("records")
        ]
    jobs = options.jobs or (-1 if options.dask else None)
    runner = Runner(jobs, options.output / "cache", verbose=None)
    with runner, _cluster(options.dask) if options.dask else nullcontext():
        results = runner.run(fits)
    finished = {}
    for (index, row), result in zip(distinct.iterrows(), results, strict=True):
        if isinstance(result, Failure):
            print(f"Failed: {', '.join(map(str, row))}. {result.reason}", file=sys.stderr)
        else:
            finished[index] = vars(result)
    if not finished:
        raise ValueError("Every fit failed.")
    outcomes = distinct.join(pd.DataFrame(finished.values(), finished.keys()), how="inner")
    return plan.merge(outcomes, on=list(distinct), sort=False).drop(columns="augmenter")


def _distinct(plan: pd.DataFrame) -> pd.DataFrame:
    return plan.drop(columns=["augment", "method"]).drop_duplicates()


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    if not find_spec("distributed"):
        raise ValueError("--dask needs Dask: pip install 'darts-cz[dask]'.")
    from distributed import Client

    with Client(address), joblib.parallel_config("dask"):
        yield


def run_script(main: Callable[[], None]) -> None:
    """End with one line, and no traceback, where the input is at fault."""
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command resumes.")
