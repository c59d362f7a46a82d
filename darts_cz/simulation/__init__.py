"""Statistical models of a series, and windows simulated from them. NumPy and SciPy only."""
