"""Hidden-layer augmentation in a plain PyTorch loop, on scikit-learn's digits."""

import argparse

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn
from torch.nn.functional import cross_entropy, one_hot

from darts_cz import augmented_loss

METHODS = [
    "none",
    "mixup(alpha=1, where=[input, latent])",
    "cz(alpha=1, rho=0.95, where=[input, latent], labels=False)",
]
BRIGHTEST = 16  # The data set's pixels run from 0 to this.
TRAINING_IMAGES = 300  # Few, as augmentation is for scarce data.


def accuracy(augment: str, seed: int, epochs: int) -> float:
    digits = load_digits()
    images = torch.tensor(digits.images[:, None] / BRIGHTEST).float()
    classes = torch.tensor(digits.target)
    x, test_x, y, test_y = train_test_split(
        images, classes, train_size=TRAINING_IMAGES, stratify=classes, random_state=seed
    )
    torch.manual_seed(seed)
    network = nn.Sequential(
        *(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.Flatten()),
        nn.Linear(256, 10),
    )
    optimiser = torch.optim.Adam(network.parameters(), lr=3e-3)
    # A stream of its own, so that every method sees the same batches.
    generator = torch.Generator().manual_seed(seed)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(32):
            labels = one_hot(y[rows], 10).float()
            loss = augmented_loss(network, x[rows], labels, cross_entropy, augment, generator)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return (network(test_x).argmax(dim=1) == test_y).float().mean().item()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--epochs", type=int, default=60)
    options = parser.parse_args()
    torch.set_num_threads(1)
    for method in METHODS:
        scores = [100 * accuracy(method, seed, options.epochs) for seed in range(options.seeds)]
        print(f"{np.mean(scores):.1f}% ± {np.std(scores):.1f}  {method}")
