"""From rows, wherever they are kept, to a sketch."""

from unsmear.sketch.sketch import Sketch

__all__ = ["Sketch"]
