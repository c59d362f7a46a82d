"""How any network trains under augmentation, free of Darts."""
