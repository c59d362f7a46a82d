"""Data augmentation for the Darts forecasting library."""

import lazy_loader

# Importing Darts takes seconds, so each name is loaded on first use, as __init__.pyi lists it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
