"""The augmenters that change a batch, one family in each file."""
