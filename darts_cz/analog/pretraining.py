"""Makes the network's starting weights from simulated panels alone.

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
from darts_cz.analog.simulator import simulated_panel
from darts_cz.analog.training import Batch, train
from darts_cz.analog.view import suits_logarithm

WEIGHTS = Path(__file__).with_name("starting_weights.pt")
PANELS, ROWS_OF_A_PANEL = 10_000, 300
STEPS, BATCH, RATE, DECAY = 64_000, 512, 3e-3, 0.03
LARGEST_HALF = 6e4


@cache
def starting_weights() -> dict[str, Tensor]:
    return torch.load(WEIGHTS, weights_only=True)


def simulated_rows(seed: int) -> list[Tensor]:
    """One panel's rows, labels and weights, in half precision so that millions fit in memory."""
    rng = np.random.default_rng(seed)
    panel, horizon = simulated_panel(rng)
    # Either scale may be chosen for any panel, but the logarithmic one most often is.
    is_logarithmic = rng.random() < (0.85 if suits_logarithm(panel) else 0.4)
    _, examples = Encoder.fit(panel, horizon, is_logarithmic, ROWS_OF_A_PANEL, rng)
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


def simulated_pool(panels: int, jobs: int) -> list[Tensor]:
    pool: list[Tensor] = []
    done, workers = 0, Parallel(jobs, return_as="generator")
    for parts in workers(delayed(simulated_rows)(seed) for seed in range(panels)):
        if not parts:
            continue
        pool = pool or [p.new_empty(panels * ROWS_OF_A_PANEL, *p.shape[1:]) for p in parts]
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
    parser.add_argument("--panels", type=int, default=PANELS)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    started = time.perf_counter()
    pool = [whole.to(options.device) for whole in simulated_pool(options.panels, options.jobs)]
    print(f"Simulated {len(pool[0]):,} rows in {time.perf_counter() - started:.0f} s.", flush=True)
    torch.save(pretrain(pool, options.steps), options.output)
    print(f"Wrote {options.output} after {time.perf_counter() - started:.0f} s.")


if __name__ == "__main__":
    main()
