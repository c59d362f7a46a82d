"""The parts of `speed.py`. Each returns a table of ratios, measured in one run."""
