import tracemalloc

import torch

import darts_cz


def test_wave_mask_builds_no_matrix_of_a_long_windows_length_squared():
    steps = 2000
    inputs, labels = torch.rand(2, steps - 10, 1), torch.rand(2, 10, 1)
    augmenter = darts_cz.parse("wave_mask").always()
    tracemalloc.start()  # It sees NumPy's arrays, which PyWavelets works on.
    try:
        changed, _ = augmenter(inputs, labels)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert not torch.equal(changed, inputs)
    assert peak_bytes < 1000 * steps  # Such a matrix would take 16,000 bytes for each step.
