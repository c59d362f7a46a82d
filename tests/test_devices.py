"""What must hold away from the CPU. Most of it needs a GPU."""

import pytest
import torch
from support import AUGMENTERS, drop_in, seasonal, trained_on, weights
from torch.utils._python_dispatch import TorchDispatchMode

from darts_cz import Auto, ComfortZone

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
ROWS = 32


class HostCopies(TorchDispatchMode):
    """Notes the size of the largest tensor that comes back from the GPU."""

    largest = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        from_gpu = any(isinstance(given, torch.Tensor) and given.is_cuda for given in args)
        if from_gpu and isinstance(result, torch.Tensor) and result.is_cpu:
            self.largest = max(self.largest, result.numel())
        return result


def batch(device, channels):
    values = torch.randn(ROWS, 40, channels, generator=torch.Generator().manual_seed(0)).cumsum(1)
    return (0.5 + 0.05 * values).to(device).split([31, 9], dim=1)


@pytest.mark.parametrize("channels", [2, 30])
@pytest.mark.parametrize(
    "augmenter",
    # These two read a few numbers back, which a tensor without values cannot give.
    [a for a in AUGMENTERS if not any(isinstance(p, Auto | ComfortZone) for p in a.walk())],
    ids=str,
)
def test_an_augmenter_runs_on_a_device_that_nothing_can_be_copied_from(augmenter, channels):
    x, y = batch("meta", channels)
    assert [(out.device, out.shape) for out in augmenter(x, y)] == [
        (x.device, x.shape),
        (y.device, y.shape),
    ]


@needs_gpu
@pytest.mark.parametrize("channels", [2, 30])
@pytest.mark.parametrize("augmenter", AUGMENTERS, ids=str)
def test_a_gpu_gives_what_the_cpu_gives_and_copies_no_batch_back(augmenter, channels):
    with HostCopies() as copies:
        on_gpu = augmenter(*batch("cuda", channels), torch.Generator().manual_seed(0))
    assert copies.largest <= ROWS  # The singular values at most.
    on_cpu = augmenter(*batch("cpu", channels), torch.Generator().manual_seed(0))
    for theirs, ours in zip(on_gpu, on_cpu, strict=True):
        assert theirs.is_cuda
        torch.testing.assert_close(theirs.cpu(), ours, atol=1e-4, rtol=0)


@needs_gpu
@pytest.mark.parametrize("precision", ["32-true", "16-mixed", "bf16-mixed"])
@pytest.mark.parametrize(
    "augment", ["auto + cz + freq_mask + tps", "consistency(cz(where=latent))"]
)
def test_a_fit_on_a_gpu(augment, precision):
    model = drop_in(augment=augment, trainer={"accelerator": "gpu", "precision": precision})
    assert all(seen.past_target.is_cuda for seen in trained_on(model, seasonal(channels=3)))
    assert model.trainer.global_step and weights(model).isfinite().all()
    assert model.predict(4).width == 3


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("augmenter", AUGMENTERS, ids=str)
def test_autocast_changes_nothing(augmenter, dtype):
    x, y = batch("cpu", 2)
    with torch.autocast("cpu", dtype):
        mixed = augmenter(x, y, torch.Generator().manual_seed(0))
    assert all(map(torch.equal, mixed, augmenter(x, y, torch.Generator().manual_seed(0))))
