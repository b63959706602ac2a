"""From what was typed to numbers and names."""

import csv
import math
from collections.abc import Mapping, Sequence

from unsmear.errors import InputError


def number(text: str, option: str) -> float:
    """One finite number. A comma could mark decimals, thousands or a list, so it is refused."""
    try:
        value = float(text.replace("\u2212", "-"))
    except ValueError:
        value = math.nan
    if not abs(value) < 1e150:
        hint = " Use a decimal point, no commas, and one number each time." * ("," in text)
        raise InputError(f"{option} needs a finite number, not {text!r}.{hint}")
    return value


def level(text: str, option: str) -> float:
    """A confidence level, as 0.95, 95 or 95%."""
    value = number(text.removesuffix("%"), option)
    if value > 1 or text.endswith("%"):
        value = round(value / 100, 12)
    # Below a half, it is more likely a significance level than a wish.
    if not 0.5 <= value <= 0.999:
        raise InputError(f"{option} must be from 0.5 to 0.999, not {text}. For 95%, give 0.95.")
    return value


def names(typed: Sequence[str], option: str, columns: Sequence[str]) -> list[str]:
    """The names in lists such as ``a,b`` and ``"a, kg",b``. A column's own name is not split."""
    whole = {column.strip().casefold() for column in columns}
    found = []
    for text in typed:
        try:
            parts = next(csv.reader([text], skipinitialspace=True))
        except csv.Error:
            parts = []
        if text.strip().casefold() in whole:
            parts = [text]
        if not parts or not all(map(str.strip, parts)):
            raise InputError(f"{option} needs column names with commas between, not {text!r}.")
        found += [part.strip() for part in parts]
    return found


def exactly_one(given: Mapping[str, object], what: str) -> str:
    """Which of several rival options was given."""
    found = [option for option, value in given.items() if value not in (None, (), [])]
    if not found:
        raise InputError(f"Say {what}, with one of {', '.join(given)}. See --help for examples.")
    if len(found) > 1:
        raise InputError(f"{' and '.join(found)} each say {what}. Give only one of them.")
    return found[0]
