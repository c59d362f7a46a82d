"""Darts' series and batches as the augmenters see them, and the way back."""
