"""Terms of `augment=` that change how a model trains or forecasts, and not its batches."""
