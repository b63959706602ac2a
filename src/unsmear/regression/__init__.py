"""Regression on a predictor that is measured with error."""

from unsmear.regression.curve import Curve
from unsmear.regression.regress import regress

__all__ = ["Curve", "regress"]
