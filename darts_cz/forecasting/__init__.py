"""`Forecaster`: from a table to a forecast, through an ensemble that suits the data."""
