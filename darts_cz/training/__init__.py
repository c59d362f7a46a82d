"""The augmented training step for any network, free of Darts."""
