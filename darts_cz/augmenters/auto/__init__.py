"""`auto`: it proposes augmenters for the data, and checks each on held-out windows."""

from darts_cz.augmenters.auto.proposal import Auto

__all__ = ["Auto"]
