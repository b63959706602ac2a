import csv
import io
import math
from contextlib import suppress

import pytest
from cyclopts import CycloptsError
from hypothesis import given, settings
from hypothesis import strategies as st

from unsmear.cli import app, parsing
from unsmear.cli.wording import printable
from unsmear.errors import InputError

TYPED = st.text() | st.text('-+.,%e019 _"nafi\n\u2212')
NAMES = st.text('ab ,"+$\u00b5', min_size=1).map(str.strip).filter(bool)
thorough = settings(max_examples=300)


@thorough
@given(st.floats(-1e149, 1e149))
def test_a_number_reads_back(value):
    assert parsing.number(repr(value), "--sd") == value


@thorough
@given(TYPED)
def test_any_text_is_read_or_refused(text):
    with suppress(InputError):
        assert math.isfinite(parsing.number(text, "--sd"))
        assert "," not in text
    with suppress(InputError):
        assert 0.5 <= parsing.level(text, "--confidence") < 1
    with suppress(InputError):
        found = parsing.names([text], "--columns", ["a"])
        assert found
        assert all(found)


@pytest.mark.parametrize("text", ["0.999", "99.9", "99.9%"])
def test_levels_may_be_percentages(text):
    assert parsing.level(text, "--confidence") == pytest.approx(0.999)


@thorough
@given(st.lists(NAMES, min_size=1, max_size=4))
def test_names_read_back_when_quoted_or_given_one_by_one(names):
    csv.writer(line := io.StringIO(), lineterminator="").writerow(names)
    assert parsing.names([line.getvalue()], "--columns", []) == names
    assert parsing.names(names, "--columns", names) == names


@settings(max_examples=60)
@given(
    st.sampled_from(["--sd", "--confidence", "--band-range", "--alpha", "--points", "--above"]),
    st.lists(TYPED, max_size=2),
)
def test_any_value_of_an_option_is_read_or_refused(option, values):
    with suppress(CycloptsError):
        tokens = ["fit", "file", option, *values]
        _, bound, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
        assert bound.args[0] == "file"


def test_control_characters_do_not_reach_the_terminal():
    assert printable("a\x1b[2Jb\r\n\u00b5") == "a\\x1b[2Jb\\r\n\u00b5"
