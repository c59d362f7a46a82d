"""Forecasts each step as a learned, adjusted mean of like steps, free of Darts.

A `Panel` holds the series. `effects` takes the covariates' part out of them, `lookups` finds each
step's analogs, `rows` describes those, and the `network` weighs them.
"""
