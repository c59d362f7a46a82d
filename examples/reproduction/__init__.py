"""What the four scripts that reproduce the comfort-zone paper share."""
