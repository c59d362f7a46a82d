"""Plots and pages. They draw plain tables and arrays, and train nothing."""
