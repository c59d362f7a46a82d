"""Linear algebra in NumPy, for a lone matrix on the CPU that needs no gradient.

NumPy computes only one half of a Gram matrix, and spends far less than torch on each call.
"""

from contextlib import AbstractContextManager, nullcontext

import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be found below.
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

# Beyond this, torch's several threads are worth more than NumPy's one.
MOST_CELLS = 2**22
# NumPy starts no threads for a matrix with at most so many cells, and this shorter side.
SMALL_CELLS, SMALL_SIDE = 2**14, 24
_THREADS = ThreadpoolController().select(user_api="blas")


def suits_numpy(matrix: Tensor) -> bool:
    return (
        matrix.ndim == 2
        and matrix.is_cpu
        and not matrix.requires_grad
        and matrix.dtype in (torch.float32, torch.float64)
        and 0 < matrix.numel() <= MOST_CELLS
    )


def one_thread(matrix: Tensor) -> AbstractContextManager[object]:
    """NumPy's other threads would keep spinning, and slow torch's down."""
    is_small = matrix.numel() <= SMALL_CELLS and min(matrix.shape) <= SMALL_SIDE
    return nullcontext() if is_small or not suits_numpy(matrix) else _THREADS.limit(limits=1)
