"""The drop-ins for Darts' regression models."""
