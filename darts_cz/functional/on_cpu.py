"""Linear algebra in NumPy and SciPy, for a lone matrix on the CPU that needs no gradient.

They compute only one half of a Gram matrix, and spend far less than torch on each call.
"""

from contextlib import AbstractContextManager, nullcontext

import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be found below.
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

# Beyond this, torch's several threads are worth more than NumPy's one.
MOST_CELLS = 2**22
# BLAS starts no threads for a matrix with at most this shorter side, and so many products.
SMALL_SIDE, FEW_PRODUCTS = 40, 2**18
# With so few rows that are so long, the time goes to reading them, and not to the arithmetic.
FEW_ROWS, LONG_ROW = 64, 4096
_THREADS = ThreadpoolController().select(user_api="blas")


def suits_numpy(matrix: Tensor) -> bool:
    return (
        matrix.ndim == 2
        and matrix.is_cpu
        and not matrix.requires_grad
        and matrix.dtype in (torch.float32, torch.float64)
        and 0 < matrix.numel() <= MOST_CELLS
    )


def has_long_rows(matrix: Tensor) -> bool:
    """Whether it is a float32 matrix like a batch of windows with many channels."""
    is_long = matrix.shape[-1] >= LONG_ROW and matrix.shape[-2] <= FEW_ROWS
    return is_long and matrix.dtype == torch.float32 and suits_numpy(matrix)


def one_thread(matrix: Tensor) -> AbstractContextManager[object]:
    """NumPy's other threads would keep spinning, and slow torch's down."""
    side = min(matrix.shape)
    is_small = side <= SMALL_SIDE and side * matrix.numel() <= FEW_PRODUCTS
    return nullcontext() if is_small or not suits_numpy(matrix) else _THREADS.limit(limits=1)
