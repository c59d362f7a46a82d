"""The arithmetic: tensor in, tensor out, with no randomness."""

from darts_cz.functional.spectrum import scale_down, scale_down_map, singular_values

__all__ = ["scale_down", "scale_down_map", "singular_values"]
