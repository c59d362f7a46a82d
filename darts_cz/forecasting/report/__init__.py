"""The page of a forecast, for a reader who has not seen the manual."""

from darts_cz.forecasting.report.page import page
from darts_cz.forecasting.report.shown import Shown

__all__ = ["Shown", "page"]
