"""The `unsmear` command. Nothing heavy is imported until a command runs."""

import os
import shlex
import sys
from collections.abc import Sequence
from io import TextIOWrapper

from cyclopts import CycloptsError

from unsmear.cli.commands import app
from unsmear.cli.wording import in_options, say
from unsmear.errors import ConvergenceError, InputError

__all__ = ["app", "main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command line, and return its exit status."""
    tokens = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command, bound, unparsed = app.parse_args(tokens, print_error=False, exit_on_error=False)
        typed = dict.fromkeys(unparsed, shlex.join(["unsmear", *tokens]))
        command(*bound.args, **bound.kwargs, **typed)
        sys.stdout.flush()
    except CycloptsError as error:
        return _fail(2, in_options(f"{error} See --help."))
    except InputError as error:
        return _fail(2, in_options(str(error)))
    except ConvergenceError as error:
        return _fail(1, in_options(str(error)))
    except MemoryError:
        return _fail(1, "There is not enough memory for these data.")
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python flushes standard output once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(1, str(error))
    except Exception as error:
        if os.environ.get("UNSMEAR_TRACEBACK"):
            raise
        return _fail(70, f"{error!r}. This is a fault in unsmear: UNSMEAR_TRACEBACK=1 shows where.")
    return 0


def _fail(status: int, message: str) -> int:
    say(f"Error: {message}")
    return status
