"""Makes the networks' starting weights from simulated panels alone.

Run `python -m darts_cz.analog.pretraining` to write them anew.
"""

import argparse
import time
from functools import cache
from pathlib import Path

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor

from darts_cz.analog.encoder import Encoder
from darts_cz.analog.network import AnalogNetwork
from darts_cz.analog.rows import Rows
from darts_cz.analog.scales import suits_logarithm
from darts_cz.analog.simulator import simulated_panel
from darts_cz.analog.training import Batch, Schedule, train
from darts_cz.analog.view import KNEES

FOLDER = Path(__file__).with_name("starting_weights")
# The networks share these panels, which take 9 GB. With fewer they learn them by heart.
PANELS, ROWS_OF_A_PANEL = 14_000, 300
BATCH, SCHEDULE = 1024, Schedule(steps=15_000, rate=6e-3, decay=0.03, uses_muon=True)
LARGEST_HALF = 6e4


@cache
def starting_weights(network: str) -> dict[str, Tensor]:
    return torch.load(FOLDER / f"{network}.pt", weights_only=True)


def simulated_rows(seed: int) -> list[Tensor]:
    """One panel's rows, labels and weights, in half precision so that millions fit in memory."""
    rng = np.random.default_rng(seed)
    panel, horizon = simulated_panel(rng)
    # Either scale may be chosen for any panel, but the logarithmic one most often is.
    is_logarithmic = rng.random() < (0.85 if suits_logarithm(panel) else 0.4)
    knee = float(rng.choice(list(KNEES.values()))) if is_logarithmic else None
    _, examples = Encoder.fit(panel, horizon, knee, ROWS_OF_A_PANEL, rng)
    if examples is None:
        return []
    rows = examples.rows
    rows = rows._replace(
        local_facts=rows.local_facts[..., :0], local_context=rows.local_context[:, :0]
    )
    # A panel of erratic series would otherwise count for more than a regular one.
    difficulty = (examples.labels.abs() * examples.weights).mean().clamp_min(1)
    parts = [*rows, examples.labels, examples.weights / difficulty]
    return [
        p.clamp(-LARGEST_HALF, LARGEST_HALF).half() if p.is_floating_point() else p for p in parts
    ]


def simulated_pool(seeds: range, jobs: int) -> list[Tensor]:
    pool: list[Tensor] = []
    done, workers = 0, Parallel(jobs, return_as="generator")
    for parts in workers(delayed(simulated_rows)(seed) for seed in seeds):
        if not parts:
            continue
        pool = pool or [p.new_empty(len(seeds) * ROWS_OF_A_PANEL, *p.shape[1:]) for p in parts]
        for whole, part in zip(pool, parts, strict=True):
            whole[done : done + len(part)] = part
        done += len(parts[0])
    return [whole[:done] for whole in pool]


def pretrain(network: AnalogNetwork, pool: list[Tensor], seed: int, steps: int) -> None:
    generator = torch.Generator().manual_seed(seed)

    def next_batch() -> Batch:
        picks = torch.randint(len(pool[0]), (BATCH,), generator=generator)
        parts = (whole[picks] for whole in pool)
        *rows, labels, weights = (p.float() if p.is_floating_point() else p for p in parts)
        return Rows(*rows), labels, weights

    train(network, next_batch, SCHEDULE._replace(steps=steps))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--panels", type=int, default=PANELS)
    parser.add_argument("--steps", type=int, default=SCHEDULE.steps)
    parser.add_argument("--folder", type=Path, default=FOLDER)
    options, started = parser.parse_args(), time.perf_counter()
    pool = simulated_pool(range(options.panels), jobs=-1)
    print(f"Simulated {len(pool[0]):,} rows in {time.perf_counter() - started:.0f} s.", flush=True)
    torch.manual_seed(0)
    torch.set_num_threads(1)  # A core for each network does more than both cores for one.
    networks = {name: AnalogNetwork() for name in KNEES}
    Parallel(len(networks), backend="threading")(
        delayed(pretrain)(network, pool, seed, options.steps)
        for seed, network in enumerate(networks.values())
    )
    for name, network in networks.items():
        weights = {key: value for key, value in network.state_dict().items() if value.numel()}
        torch.save(weights, options.folder / f"{name}.pt")
    print(f"Wrote {options.folder} after {time.perf_counter() - started:.0f} s.")


if __name__ == "__main__":
    main()
