"""Runs a reproduction's fits through `compare`'s runner and cache."""

import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import joblib
import pandas as pd

from darts_cz import parse
from darts_cz.evaluation.runner import Failure, Fit, Runner, Task, quiet

# Table 5's variants of comfort-zone.
ABLATION = ("loss_power=1", "loss_power=2", "part=large, loss_power=1", "where=latent")


def grid(**values: Any) -> pd.DataFrame:
    """Return a row for every combination of the values."""
    return pd.MultiIndex.from_product(values.values(), names=values).to_frame(index=False)


def cz_grid(options: Namespace) -> dict[str, tuple[float, float]]:
    """Comfort-zone's text form at each alpha and rho."""
    return {f"cz(alpha={a}, rho={r})": (a, r) for a in options.alphas for r in options.rhos}


def run_fits(plan: pd.DataFrame, task: Callable[..., Task], options: Namespace) -> pd.DataFrame:
    """Fit each row of a plan, and return the plan with a column for each part of the results.

    A row has an `augment`, a `seed`, the `method` that it counts for, and the arguments that
    `task` takes after the options. Rows that differ only in their method share one fit.
    """
    plan = plan.drop_duplicates().assign(augmenter=lambda rows: rows.augment.map(cache(parse)))
    # Seed by seed, so that a stopped run has every method on its first seeds.
    plan = plan.sort_values("seed", kind="stable", ignore_index=True)
    distinct = plan.drop(columns=["augment", "method"]).drop_duplicates()
    print(f"{len(distinct):,} fits. Finished ones are kept in {options.output / 'cache'}.")
    if options.dry_run:
        sys.exit()
    prepared = cache(partial(task, options))
    with quiet():
        fits = [
            Fit(augmenter=row.pop("augmenter"), seed=row.pop("seed"), task=prepared(**row))
            for row in distinct.to_dict("records")
        ]
    with ExitStack() as stack:
        if options.dask:
            from distributed import Client

            stack.enter_context(Client(options.dask))
            stack.enter_context(joblib.parallel_config("dask"))
        jobs = options.jobs or (-1 if options.dask else None)
        runner = Runner(len(fits), jobs, options.output / "cache", True, SimpleNamespace)
        results = stack.enter_context(runner).run(fits)
    for row, result in zip(distinct.to_dict("records"), results, strict=True):
        if isinstance(result, Failure):
            described = ", ".join(f"{name} {value}" for name, value in row.items())
            raise ValueError(f"The fit with {described} failed. {result.reason}")
    outcomes = distinct.join(pd.DataFrame(map(vars, results), index=distinct.index))
    return plan.merge(outcomes, on=list(distinct), sort=False).drop(columns="augmenter")


def run_script(main: Callable[[], None]) -> None:
    """End with one line, and no traceback, where the input is at fault."""
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command resumes.")
