"""`Forecaster`: from a table to a forecast, through a blend of members that suit the data."""
