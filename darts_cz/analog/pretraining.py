"""Makes the networks' starting weights from simulated panels alone.

Run `python -m darts_cz.analog.pretraining mild`, and the same with `strong`, to write them anew.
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
from darts_cz.analog.training import Batch, train
from darts_cz.analog.view import KNEES

FOLDER = Path(__file__).with_name("starting_weights")
# For each network: the seeds of its panels, and its steps.
SCHEDULES = {"mild": (range(10_000), 64_000), "strong": (range(10_000, 16_000), 30_000)}
ROWS_OF_A_PANEL, BATCH, RATE, DECAY = 300, 512, 3e-3, 0.03
LARGEST_HALF = 6e4


@cache
def starting_weights(network: str) -> dict[str, Tensor]:
    return torch.load(FOLDER / f"{network}.pt", weights_only=True)


def simulated_rows(seed: int, network: str) -> list[Tensor]:
    """One panel's rows, labels and weights, in half precision so that millions fit in memory."""
    rng = np.random.default_rng(seed)
    panel, horizon = simulated_panel(rng)
    # Either scale may be chosen for any panel, but the logarithmic one most often is.
    is_logarithmic = rng.random() < (0.85 if suits_logarithm(panel) else 0.4)
    _, examples = Encoder.fit(
        panel, horizon, KNEES[network] if is_logarithmic else None, ROWS_OF_A_PANEL, rng
    )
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


def simulated_pool(seeds: range, network: str, jobs: int) -> list[Tensor]:
    pool: list[Tensor] = []
    done, workers = 0, Parallel(jobs, return_as="generator")
    for parts in workers(delayed(simulated_rows)(seed, network) for seed in seeds):
        if not parts:
            continue
        pool = pool or [p.new_empty(len(seeds) * ROWS_OF_A_PANEL, *p.shape[1:]) for p in parts]
        for whole, part in zip(pool, parts, strict=True):
            whole[done : done + len(part)] = part
        done += len(parts[0])
    return [whole[:done] for whole in pool]


def pretrain(pool: list[Tensor], steps: int, batch: int = BATCH) -> dict[str, Tensor]:
    torch.manual_seed(0)
    network = AnalogNetwork().to(pool[0].device)

    def next_batch() -> Batch:
        picks = torch.randint(len(pool[0]), (batch,), device=pool[0].device)
        parts = (whole[picks] for whole in pool)
        *rows, labels, weights = (p.float() if p.is_floating_point() else p for p in parts)
        return Rows(*rows), labels, weights

    train(network, next_batch, steps, RATE, DECAY)
    state = network.cpu().state_dict()
    return {name: value for name, value in state.items() if value.numel()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=list(KNEES))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--folder", type=Path, default=FOLDER)
    options = parser.parse_args()
    (seeds, steps), started = SCHEDULES[options.network], time.perf_counter()
    pool = simulated_pool(seeds, options.network, options.jobs)
    print(f"Simulated {len(pool[0]):,} rows in {time.perf_counter() - started:.0f} s.", flush=True)
    weights = pretrain([whole.to(options.device) for whole in pool], steps)
    torch.save(weights, file := options.folder / f"{options.network}.pt")
    print(f"Wrote {file} after {time.perf_counter() - started:.0f} s.")


if __name__ == "__main__":
    main()
