"""The exceptions that unsmear raises on purpose."""


class InputError(ValueError):
    """The data or settings cannot give a trustworthy answer. The message says what to do."""


class ConvergenceError(RuntimeError):
    """An optimiser stopped short of its optimum, so there is no curve to return."""
