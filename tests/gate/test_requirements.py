import contextlib
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadowlane.errors import ShadowlaneError
from shadowlane.gate.requirements import parse, parse_all

PIECES = [*"ab.<>=%-+e019_,#≥≤−–＞＝％٣² \n\0\ud800\u200b", "nan", "inf", "e400", "e-400", "9" * 150, "a <= ", "a>1"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
NAMES = st.from_regex(r"[a-zü][a-z_.^#−-]{0,12}( [a-z]{1,3})?", fullmatch=True)
GAPS = st.lists(st.text(" \t\n\xa0\u202f", max_size=2), min_size=5, max_size=5)
SIGNS = {"<": "<", ">": ">", "<=": "<=", ">=": ">=", "≤": "<=", "≥": ">=", "⩾": ">=", "≦": "<=", "＞＝": ">="}


@given(TEXTS | TEXTS.map("a <= ".__add__) | st.text())
def test_any_text_is_a_requirement_or_a_clear_error(text):
    requirement = None
    with contextlib.suppress(ShadowlaneError):
        requirement = parse(text)
    if requirement:
        assert math.isfinite(requirement.threshold)
        assert parse(requirement.text) == requirement._replace(reason="")


@given(NAMES, st.sampled_from(list(SIGNS)), st.floats(allow_nan=False, allow_infinity=False), GAPS, st.text("a #<"))
def test_spacing_and_typesetting_change_nothing(name, sign, number, gaps, reason):
    parts = (name, sign, repr(number), "#", reason)
    found = parse("".join(gap + part for gap, part in zip(gaps, parts, strict=True)))
    plain = SIGNS[sign]
    assert found == (f"{name} {plain} {number!r}", name, ">" in plain, "=" not in plain, number, reason.strip())


@pytest.mark.parametrize(
    ("number", "value"),
    [("−0.02", -0.02), ("–0.02", -0.02), ("- .5", -0.5), ("1.1%", 0.011), ("5 %", 0.05), ("５％", 0.05), ("2E3", 2000)],
)
def test_a_number_is_read_as_it_was_meant(number, value):
    assert parse(f"a <= {number}").threshold == value


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        *((f"a <= {number}", "finite number") for number in ("nan", "-inf", "", "1e99999", "0_01", "10²", "2 000")),
        *((f"a <= {number}", "no comma") for number in ("0,01", "2,000")),
        *((f"a <= {number}", "no unit") for number in ("2s", "$1", "5%%")),
        *((f"a <= {number}", "between 1e-300 and 1e300") for number in ("1e400", "1e-400")),
        *((text, "one of >= <= > <") for text in ("a = 1", "a => 1", "<= 1", "0 < a < 1", "")),
    ],
)
def test_what_could_be_misread_is_refused_with_the_way_out(text, advice):
    with pytest.raises(ShadowlaneError, match=advice):
        parse(text)


@pytest.mark.parametrize("piece", ["9", "<", "#", "a", "a "])
def test_a_million_characters_get_a_short_message(piece):
    for text in (piece * 1_000_000, f"a <= {piece * 1_000_000}"):
        with pytest.raises(ShadowlaneError) as raised:
            parse(text)
        assert len(str(raised.value)) < 600


def test_one_requirement_in_two_spellings_counts_once_and_keeps_its_reason():
    assert [(each.text, each.reason) for each in parse_all(["a≤1 # why", "a <= 1"])] == [("a <= 1", "why")]
