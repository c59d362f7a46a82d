"""The Muon optimiser (Jordan et al. 2024), which pretrains this network faster than Adam does.

torch's own works in bfloat16, which many processors only emulate, and needs torch 2.9.
"""

import torch
from torch import Tensor

MOMENTUM = 0.95
# Its authors' polynomial: five rounds of it take every singular value to about one.
COEFFICIENTS, ROUNDS = (3.4445, -4.775, 2.0315), 5
# The usual size of an entry of Adam's steps, so that one rate serves both (Liu et al. 2025).
ADAM_STEP = 0.2


class Muon:
    """Steps along each matrix's momentum, with all its singular values made equal."""

    def __init__(self, matrices: list[Tensor], decay: float) -> None:
        self.matrices, self.decay = matrices, decay
        self.momenta = [torch.zeros_like(matrix) for matrix in matrices]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for matrix, momentum in zip(self.matrices, self.momenta, strict=True):
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 1 - MOMENTUM)
            direction = orthogonalised(matrix.grad.lerp(momentum, MOMENTUM))
            size = rate * ADAM_STEP * max(matrix.shape) ** 0.5
            matrix.mul_(1 - rate * self.decay).sub_(direction, alpha=size)


def orthogonalised(matrix: Tensor) -> Tensor:
    """About `U @ Vh` of its singular value decomposition, by a Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, factor, matrix, beta=linear)
    return matrix
