"""Does it help on my data? Comparing, tuning, and showing the answer."""
