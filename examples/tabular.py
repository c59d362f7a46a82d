"""Table 1 of the comfort-zone paper and Concrete's half of Table 5, with Airfoil and NO2."""

import copy
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import torch
from reproduction import report
from reproduction.batches import BATCHES
from reproduction.files import locate, read_numbers
from reproduction.options import parse_options
from reproduction.running import ABLATION, announce, cz_grid, grid, run_fits, run_script
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import MinMaxScaler
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from darts_cz import Augmenter, augmented_loss
from darts_cz.evaluation.runner import Group, Recipe

# The file, and how many of its last columns are targets.
DATASETS = {
    "diabetes": (None, 1),
    "concrete": ("tabular/concrete.csv", 1),
    "energy": ("tabular/energy_efficiency.csv", 2),
    "wine": ("tabular/wine_quality_red.csv", 1),
    "airfoil": ("tabular/airfoil_self_noise.csv", 1),
    "no2": ("tabular/NO2.dat", 1),
}
LAYERS = {"resnet18": 18, "resnet34": 34}
WIDTH, BATCH = 100, 16  # Units in each hidden layer, and rows in each step.
TRAINING_END, VALIDATION_END = 0.7, 0.8  # As shares of the rows. The rest is the test part.
ROWS_A_SECOND = 1e4  # A rough guess, which the runner only plans with.
NEAR_FOMA = "foma, near batches"
PRESETS = {
    "default": {
        "datasets": list(DATASETS),
        "models": list(LAYERS),
        "seeds": 5,
        "epochs": 40,
        "alphas": [0.5, 1.0, 2.0],
        "rhos": [0.97, 0.98],
        "mixup_alphas": [0.4],
    },
    "quick": {"datasets": ["concrete", "no2"], "models": ["resnet18"], "seeds": 2, "alphas": [1.0]},
    "full": {"seeds": 20, "mixup_alphas": [0.1, 0.2, 0.3, 0.4]},
}


class Block(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        return (x + super().forward(x)).relu()


@dataclass(frozen=True)
class Regression:
    table: np.ndarray
    targets: int
    layers: int
    epochs: int
    batches: str
    uses_gpu: bool

    def groups(self, members: Sequence[Recipe]) -> list[Group]:
        seconds = self.epochs * len(self.table) / ROWS_A_SECOND
        return [Group([member], seconds=seconds) for member in members]

    def results(self, members: Sequence[Recipe]) -> list[SimpleNamespace]:
        return [self.run(*member) for member in members]

    def run(self, augmenter: Augmenter, seed: int) -> SimpleNamespace:
        rows = np.random.default_rng(seed).permutation(self.table)
        parts = np.split(rows, [int(TRAINING_END * len(rows)), int(VALIDATION_END * len(rows))])
        scaler = MinMaxScaler().fit(parts[0])
        first = rows.shape[1] - self.targets  # The first target's column.
        device = torch.accelerator.current_accelerator() if self.uses_gpu else "cpu"
        train, validation, test = (
            torch.tensor(scaler.transform(part)).to(device, torch.float32).hsplit([first])
            for part in parts
        )
        torch.manual_seed(seed)
        blocks = [Block() for _ in range(self.layers // 2)]
        network = nn.Sequential(nn.Linear(first, WIDTH), *blocks, nn.Linear(WIDTH, self.targets))
        loss = self.train(network.to(device), train, validation, augmenter, seed)
        scaled = network(test[0]).numpy(force=True)
        if not np.isfinite(scaled).all():
            raise FloatingPointError("training diverged")
        predicted = (scaled - scaler.min_[first:]) / scaler.scale_[first:]
        return SimpleNamespace(validation=loss, actual=parts[2][:, first:], predicted=predicted)

    def train(
        self,
        network: nn.Module,
        train: tuple[Tensor, ...],
        validation: tuple[Tensor, ...],
        augmenter: Augmenter,
        seed: int,
    ) -> float:
        """Leave the network as it was after its best epoch, and return that validation loss."""
        optimiser = torch.optim.Adam(network.parameters(), 1e-3, weight_decay=1e-4, fused=True)
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=3)
        # A stream of its own, so that every method sees the same batches.
        generator = torch.Generator().manual_seed(seed)
        x, y = train
        best, weights = np.inf, network.state_dict()
        for _ in range(self.epochs):
            for rows in BATCHES[self.batches](y.cpu(), BATCH):
                optimiser.zero_grad()
                augmented_loss(network, x[rows], y[rows], mse_loss, augmenter, generator).backward()
                optimiser.step()
            loss = mse_loss(network(validation[0]), validation[1]).item()
            scheduler.step(loss)
            if loss < best:
                best, weights = loss, copy.deepcopy(network.state_dict())
        network.load_state_dict(weights)
        return best


def regression(options: Namespace, dataset: str, model: str, batches: str) -> Regression:
    file, targets = DATASETS[dataset]
    if file is None:
        table = np.column_stack(load_diabetes(return_X_y=True))
    elif (path := locate(file, options.data_dir)).suffix == ".dat":
        table = np.roll(np.loadtxt(path), -1, axis=1)  # StatLib puts the target first.
    else:
        table = read_numbers(path, sep="[,;]", engine="python").to_numpy()
    uses_gpu = torch.accelerator.is_available()
    return Regression(table, targets, LAYERS[model], options.epochs, batches, uses_gpu)


def methods(options: Namespace, dataset: str, model: str) -> dict[str, list[str]]:
    """Each method, with the settings that the validation part chooses from."""
    listed = {
        "none": ["none"],
        "mixup": [f"mixup(alpha={alpha})" for alpha in options.mixup_alphas],
        "noise": ["noise(scale=0.1)"],
        "cz": ["cz"],
        "best cz": list(cz_grid(options)),
    }
    if dataset in ("airfoil", "no2"):
        listed["cmixup"] = ["cmixup"]
        listed["foma"] = listed[NEAR_FOMA] = ["cz(alpha=1, rank=intrinsic)"]
    if (dataset, model) == ("concrete", "resnet18"):
        listed |= {f"cz({v})": [f"cz(alpha=1, rho=0.97, {v})"] for v in ABLATION}
        listed["cz, unchanged"] = ["cz(alpha=1, rho=0.97)"]
    return listed


def main() -> None:
    options = parse_options("tabular", __doc__, PRESETS, datasets=DATASETS, models=LAYERS)
    plan = pd.concat(
        grid(
            dataset=[dataset],
            model=[model],
            batches=["nearest", "near"] if method == NEAR_FOMA else ["random"],
            method=[method],
            augment=texts,
            seed=range(options.seeds),
        )
        for dataset in options.datasets
        for model in options.models
        for method, texts in methods(options, dataset, model).items()
    )
    fits = run_fits(announce(plan, options), regression, options)
    fits = fits.join(pd.DataFrame(map(report.errors, fits.actual, fits.predicted)))
    fits["losses"] = [np.square(error).mean(axis=1)[None] for error in fits.predicted - fits.actual]
    cell = ["dataset", "model"]
    chosen = report.chosen_on_validation(fits, cell)
    table = report.beside_published(
        report.summarise(chosen, cell, ["rmse", "mape", "r2"]), "tabular"
    )
    report.finish(table, fits, options, "the test MSE")


if __name__ == "__main__":
    run_script(main)
