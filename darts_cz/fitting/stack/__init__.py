"""Trains many fits of one small network at once."""
