"""Trains copies of a user's model, and forecasts with them from many origins."""
