"""Templates to HTML. Every value is escaped, and a page may run no script and no style but its own."""

import base64
import hashlib
import re
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import datetime
from importlib.resources import files
from itertools import groupby
from operator import attrgetter
from typing import Any
from urllib.parse import urlencode

from shadowlane.diffing.diff import RISK_CLASSES
from shadowlane.errors import missing_extra
from shadowlane.report.format import bracket, comparison_link, count, number, variant
from shadowlane.web.charts import around_zero, histograms, narrowings
from shadowlane.web.texts import visible

try:
    import jinja2
    from markupsafe import Markup
except ImportError:
    raise missing_extra("HTML", "ui") from None


def _joined(suffix: str) -> str:
    """Every such file beside the templates. The common style comes first, so that a page's own rules win."""
    found = [each for each in files("shadowlane.web").joinpath("templates").iterdir() if each.name.endswith(suffix)]
    found.sort(key=lambda each: (each.name != "style.css", each.name))
    return "".join(each.read_text("utf-8") for each in found)


_STYLE, _SCRIPT = _joined(".css"), _joined(".js")

ROOT = ContextVar("ROOT", default="")  # What the request's path begins with, and so every link of its page.


def _hashed(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


POLICY = (
    f"default-src 'none'; style-src {_hashed(_STYLE)}; script-src {_hashed(_SCRIPT)}; img-src data:; "
    "form-action 'self'; base-uri 'none'"
)


def url(path: str, *parts: dict[str, Any], **more: Any) -> str:
    query = {name: value for part in (*parts, more) for name, value in part.items()}
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return f"{ROOT.get()}{path}?{given}".removesuffix("?")


def ago(then: datetime, now: datetime) -> str:
    seconds = (now - then).total_seconds()
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if whole := int(abs(seconds) // length):
            return f"{count(whole, unit)} {'ago' if seconds > 0 else 'from now'}"
    return "just now"


def code_spans(text: str) -> list[tuple[str, bool]]:
    """A sentence's parts, and whether each was in backticks. A quoted value is a user's text, and stays as it is."""
    parts = re.split(r'("(?:\\.|[^"\\])*"|`[^`]+`)', text)
    return [(part[1:-1], True) if at % 2 and part[0] == "`" else (part, False) for at, part in enumerate(parts)]


def _shown(value: Any) -> Any:
    return visible(value) if type(value) is str else value


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("shadowlane.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters |= {
    "n": "{:,}".format,
    "number": number,
    "kind": lambda value: type(value).__name__,
    "capital": lambda text: text[:1].upper() + text[1:],
    "bracket": bracket,
    "count": count,
    "code_spans": code_spans,
    "code_point": lambda char: f"U+{ord(char):04X}",
    "runs": lambda items, name: [(key, list(run)) for key, run in groupby(items, attrgetter(name))],
    "spaced": lambda name: name.replace("_", " "),
}
_environment.globals |= {
    "STYLE": Markup(_STYLE),
    "SCRIPT": Markup(_SCRIPT),
    "POLICY": POLICY,
    "RISK_CLASSES": RISK_CLASSES[::-1],
    "ago": ago,
    "comparison_link": comparison_link,
    "variant": variant,
    "around_zero": around_zero,
    "find_histograms": histograms,
    "find_narrowings": narrowings,
    "url": url,
}


def render(template: str, **values: Any) -> bytes:
    return _environment.get_template(f"{template}.html").render(values).encode()


def fragment(template: str, **values: Any) -> Markup:
    """A part of a page, which another template takes as it is."""
    return Markup(render(template, **values).decode())


def streamed(template: str, **values: Any) -> Iterator[bytes]:
    return map(str.encode, _environment.get_template(f"{template}.html").generate(values))
