import pytest
import torch

from darts_cz.analog.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_a_matrix_keeps_its_singular_vectors_and_gets_values_near_one(shape):
    matrix = 50 * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    core = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(core, core.diag().diag(), atol=1e-3, rtol=0)
    assert ((core.diag() > 0.6) & (core.diag() < 1.25)).all()


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="torch has it from 2.9 on")
def test_its_steps_are_those_of_torch_to_the_precision_of_bfloat16():
    torch.manual_seed(0)
    start = torch.randn(6, 10)
    ours, theirs = start.clone().requires_grad_(), start.clone().requires_grad_()
    muon = Muon([ours], decay=0.3)
    reference = torch.optim.Muon([theirs], 0.1, weight_decay=0.3, adjust_lr_fn="match_rms_adamw")
    for _ in range(5):
        ours.grad = torch.randn(6, 10)
        theirs.grad = ours.grad.clone()
        muon.step(0.1)
        reference.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()
