"""What noise, mixup and comfort-zone do to a thin cloud of points, and to its singular values."""

import sys

import numpy as np
import torch
from matplotlib.figure import Figure

from darts_cz import parse

METHODS = ["noise(scale=0.3)", "mixup(alpha=1)", "cz(alpha=1)"]
DRAWS = 201  # Odd, so that one draw is the median.

generator = torch.Generator().manual_seed(3)
x = torch.rand(200, 1, generator=generator) * 2 - 1
y = 0.6 * x + 0.08 * torch.randn(200, 1, generator=generator)
real = torch.linalg.svdvals(torch.cat([x, y], dim=1))

figure = Figure(figsize=(10, 3), layout="constrained")
for axes, method in zip(figure.subplots(1, 3, sharex=True, sharey=True), METHODS, strict=True):
    clouds = [torch.cat(parse(method)(x, y, generator), dim=1) for _ in range(DRAWS)]
    # Noise raises the small singular value that comfort-zone lowers (Stewart 1979).
    factors = torch.stack([torch.linalg.svdvals(cloud) / real for cloud in clouds])
    large, small = factors.mean(dim=0)
    typical = clouds[np.argsort(factors[:, 1].numpy())[DRAWS // 2]]
    axes.scatter(x, y, s=12, color="#9ecae1", label="real")
    axes.scatter(*typical.T, s=8, color="#e08214", label="augmented")
    axes.set_title(f"{method}\nσ₁ × {large:.2f}, σ₂ × {small:.2f}", size=10)
    print(f"{method}: on average, the large value × {large:.2f} and the small one × {small:.2f}")
figure.axes[0].legend(frameon=False)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "point_cloud.png", dpi=90)
