"""Messages for people at a shell."""

import re
import sys

_SETTINGS = "roughness|resolution|bandwidth|alpha|terms|components|smoothness|weights|per"
_METHODS = "Likelihood|Wavelet|Spectral|Kernel|Ridge"
# The library's messages name its arguments. These are tried in order.
_PHRASES = {
    r"^Invalid value for (--\S+): (?=\1)": "",
    r"^There is no file [^./ ]+(?:\.\d+)?\. Check the path\.": (
        r"\g<0> If it belongs to an option, list columns as a,b with no space, and repeat "
        "--above for each threshold."
    ),
    r" in row [\d,]+ \(counting from 0\)": " in one row",
    r"`?(?:kind=)?us\.Bootstrap\(\)`?": "--band bootstrap",
    r"`?(?:kind=)?(?:us\.)?FiniteSample\(\)`?": "--band finite-sample",
    rf"`?(?:method=)?(?:us\.)?({_METHODS})\(\)`?": lambda m: f"--method {m[1].lower()}",
    rf"(?<=Use )({_METHODS})\b": lambda m: f"--method {m[1].lower()}",
    r"Wavelet or Kernel": "--method wavelet or kernel",
    r"Leave the kind of band out": "Leave out --band",
    r"Give Rademacher\(gmax=\.\.\.\), or u": "U",
    r"us\.Normal\(sd=\.\.\.\)": "--sd",
    r"us\.NoNoise\(\)": "--sd 0",
    r"larger shift, us\.BoxCox\(power=, shift=\), or no transform": (
        "larger --shift, or --transform none"
    ),
    r"us\.Replicates\(\) needs two or more columns of repeats.*": (
        "No subject was measured twice, so the error cannot be learnt. Check --id."
    ),
    r"\bthe support\b(?: \((\S+), (\S+)\))?": "the limits --min and --max",
    r"Check its ends and their units": "Check their values and units",
    r'form="(\w+)" or (?:form=)?"(\w+)"': r"--form \1 or \2",
    r'`?(form|terms|alpha)="(\w+)"`?': r"--\1 \2",
    r"`cov` holds variances and `sd` their square roots": "no variance is given as an sd",
    r"\buse NaN\b": "leave the cell empty",
    r"^`y`": "The measurement",
    r"`y`": "the measurement",
    r"`on(?:, once transformed,)?`": "--band-range",
    r"`n_resamples`": "--resamples",
    r"`covariates\[(.*?)\]`": r"Covariate \1",
    r"`covariates`": "--covariates",
    r"`outcome`": "--outcome",
    rf"`({_SETTINGS}|sd|corr)`": r"--\1",
    rf"\b({_SETTINGS})=(?=[-\d])": r"--\1 ",
}


def in_options(message: str) -> str:
    """A message from the library, with options in place of Python's arguments."""
    for pattern, replacement in _PHRASES.items():
        message = re.sub(pattern, replacement, message)  # type: ignore[call-overload]
    return message


def printable(text: str) -> str:
    """Users' text, without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)
