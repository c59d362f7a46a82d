"""Draws panels like those of a business, from which the network's starting weights are learned.

The logarithm of each series is a sum of parts. Each is present by chance, has a random size, and
is partly shared across the panel. No real data is read. The ranges are wide on purpose: they
should hold any real series, and describe none.
"""

from darts_cz.analog.simulator.panels import simulated_panel

__all__ = ["simulated_panel"]
