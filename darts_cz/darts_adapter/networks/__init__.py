"""The drop-ins for Darts' torch models."""
