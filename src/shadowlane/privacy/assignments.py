"""Finding credentials that a text names, as a header, a URL's query, a connection string or a piece of JSON does."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from shadowlane.privacy.credential_names import (
    CHOSEN,
    IN_QUERY,
    Naming,
    is_credential,
    is_opaque,
    is_random,
    looks_secret,
    naming,
)
from shadowlane.privacy.found import Found
from shadowlane.privacy.name_search import names_in

# Every repeat below is bounded or cannot backtrack, so the time is linear. No match holds a NUL, which ends a text.

# Before a name.
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}|\\(?:[nrt]|u[0-9a-f]{4})")
_WORD_BEFORE = re.compile(r"[A-Za-z]++ \Z")
_STARTS_QUERY = ("?", "&", "#", "&amp;", "%3F", "%26", "\\u0026")
_IN_SETTINGS = re.compile(r"=[^=;\n\0]*+; ?\Z")

# Before a value.
_OPENING = re.compile(r"""(?:\[|\(|SecretStr\()?[bf]?(\\{0,7}+["'])""")
_SCHEME = re.compile(r"(?i:bearer|basic|token|bot|key|api-?key|negotiate|ntlm) ++")
_BREAK = re.compile(r"(?:[|>]-?|\\)?[ \t\r]{0,8}+(?:\n|\\n(?= ))([ \t]{0,40}+)")  # After YAML's | or a shell's \ too.

# How far a value goes.
_TOKEN = re.compile(r"""[^\s"'`\\&;,<>\0\x80-\uffff]++""")
# What a person chooses may hold any sign, so there a separator counts only if another name or a space follows it.
_FREE = re.compile(r"""(?:[^\s"'`\\&;,<\0\u2e80-\uffff]|[&;,](?![\w.-]{1,40}+[=;]|[\s"'\\]))++""")
_ENCODED = re.compile(r"(?:[\w.~+-]|%(?!2[0267C]|29|0A|[89A-F])[0-9A-Fa-f]{2})++", re.ASCII)
_BRACED = re.compile(r"\{([^{}\n\0]{1,200}+)\}(?![^;\0])")
# In a connection string it may hold spaces too.
_SETTING = re.compile(
    r"""(?:[^;"'\\\r\n\0\[]|'(?=\w)|\\(?![nr"'])|\[(?!secret:)|;(?![\w .-]{1,40}+=|[\s"'\\\0]|\Z)){1,200}+"""
    r"(?=(;[\w .-]{1,40}+=)?)"
)
_FIRST_IN_FORM = re.compile(r"[\w.~%+/-]{1,2000}+&\w{1,40}+=")
_ALONE = re.compile(r"""[^\s\0"'`\\=(]++=*+(?<![:,])(?=[ \t]{0,8}+(?:[\r\n\0]|\\n|\Z))""")
_QUOTED = re.compile(r"""["']([^\n\0"']{1,8192}+)["'](?!:)""")
_COOKIES = re.compile(r"""[^\s"'\\;\0]++(?:; ?[^\s"'\\;\0]++)*+""")
_COOKIE = re.compile(r"(?:\A|(?<=;))\s*+([^\s=;]++)=([^\s;]++)")

# What is no credential.
_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite")
_NO_LITERALS = ("[", "{", "(", "http://", "https://")
_WORDS = re.compile(r"[*_]*+[^\W\d_]++(?:[/’-][^\W\d_]++)*+[*_?!]*+|[0-9]{1,2}[+-][0-9a-z]*+")


def by_name(text: str) -> list[Found]:
    """The values that follow a credential's name."""
    found, done = list[Found](), 0
    spare = 8 * len(text)  # A value that is no credential may hold one, so it is read again, but not without end.
    for start, sign in names_in(text):
        if (end := sign.start()) >= done:
            within, read = _assignment(text, start, sign)
            found += within
            spare -= read - end
            done = read if within or spare < 0 else end
    return found


def in_value(value: str, named: Naming) -> Iterator[Found]:
    """The credentials in a value that has such a name. A scheme and the names of cookies are no part of them."""
    if named == "cookie" and "=" in value.rstrip("="):
        for each in _COOKIE.finditer(value):
            if each[1].lower() not in _ATTRIBUTES and is_credential(each[2], "sure"):
                yield Found(*each.span(2), "cookie", each[2])
        return
    start = scheme.end() if (scheme := _SCHEME.match(value)) and named != "sure" else 0
    start = start or (7 if value.startswith("Bearer ") else 0)
    if named == "authorization" and start:
        named = "sure"
    if is_credential(value[start:], "maybe" if named == "cookie" else named):
        yield Found(start, len(value), "secret", value[start:])


def is_option(value: str, dashes: str = "-") -> bool:
    """Whether what follows an option is the next one. A key may start with a dash too."""
    return value.startswith(dashes) and not is_random(value.lstrip("-").partition("=")[0])


def _assignment(text: str, at: int, sign: re.Match[str]) -> tuple[list[Found], int]:
    """What follows the name that starts at `at`, and how far the text was read for it."""
    if escape := at and _ESCAPE.match(text, at - 1):  # The 26 of %26 and the n of \n are no part of the name.
        at = escape.end()
    tight, encoded = sign[0] in ("=", ">", "%3D", "%3d"), "%" in sign[0]
    in_query = tight and (text.endswith(_STARTS_QUERY, 0, at) or bool(_FIRST_IN_FORM.match(text, sign.end())))
    at, named = _named(text, at, sign, in_query=in_query)
    name, start = text[at : sign.start()], sign.end()
    if not named:
        return [], start
    if not in_query and (line := _BREAK.match(text, start)):
        start = line.end()
        # After a colon a quote may start anything, such as a docstring.
        if sign[0].strip() in (":", "") or not _OPENING.match(text, start):
            return _on_next_line(text, at, named, line, has_sign=bool(sign[0])), start
    if opening := _OPENING.match(text, start):
        start = opening.end()
        stop = read = _closing(text, start, opening[1])
        if name.startswith("--") and is_option(text[start:stop], "--"):
            return [], start
    elif text.endswith(";", 0, at) and (braced := _BRACED.match(text, start)):  # As ODBC quotes a value.
        (start, stop), read = braced.span(1), braced.end()
    elif setting := _in_connection_string(text, at, sign):
        read = setting.end()
        stop = start + len(setting[0].rstrip(" " if text.startswith(";", read) else ".,:)}] "))
        named = "sure"
    else:
        if scheme := named != "cookie" and _SCHEME.match(text, start):
            start, tight = scheme.end(), named not in ("maybe", "token", "random", "padded")
        reader = _FREE if CHOSEN.search(name) else _COOKIES if named == "cookie" and ":" in sign[0] else _TOKEN
        bare = (_ENCODED if encoded else reader).match(text, start)
        read = bare.end() if bare else start
        stop = start + len(text[start:read].rstrip(".,;:)}] "))
        fills_line = _starts_line(text, at) and text[read : read + 1] in "\r\n\0"  # As in a file of settings.
        if sign[0] == " " and is_option(text[start:stop]):
            return [], start
        if not _is_literal(text[start:stop], sure=tight or fills_line):
            return [], read
        if scheme and tight:  # Only a plain word, as in "Bearer token", is no credential here.
            named = "sure" if is_opaque(text[start:stop]) else "maybe"
    meant = unquote if in_query or encoded else _unescaped if opening else str
    if in_query and named in ("maybe", "random"):  # Its form is that of the value without escapes.
        if not is_credential(unquote(text[start:stop]), named):
            return [], read
        named = "sure"
    within = in_value(text[start:stop], named)
    return [Found(start + each.start, start + each.end, each.kind, meant(each.value)) for each in within], read


def _named(text: str, at: int, sign: re.Match[str], *, in_query: bool) -> tuple[int, Naming | None]:
    """Where the whole name starts, and what it says in this place."""
    name, before = text[at : sign.start()], text[max(at - 14, 0) : at]
    lower, named = name.lower(), naming(name)
    if in_query and (lower in IN_QUERY or lower == "pass"):
        return at, IN_QUERY.get(lower, "sure")
    if lower == "pwd" and before.endswith(";"):  # In a connection string it is no working folder.
        return at, "sure"
    if lower in ("key", "token", "phrase") and (word := _WORD_BEFORE.search(before)):  # As in "API key".
        at, named = (at - len(word[0]), "sure") if naming(word[0] + name) == "sure" else (at, named)
    # A tuple such as ("password", "email") lists fields, and is no header.
    is_field = "," in sign[0] and "-" not in name and named not in ("header", "authorization", "cookie")
    return at, None if is_field else named


def _in_connection_string(text: str, at: int, sign: re.Match[str]) -> re.Match[str] | None:
    """The password, if another setting stands before or after it with a semicolon between them."""
    if sign[0].strip() != "=" or text[at : sign.start()].lower() not in ("password", "pwd"):
        return None
    value, follows_one = _SETTING.match(text, sign.end()), _IN_SETTINGS.search(text, max(at - 200, 0), at)
    return value if value and (follows_one or (value[1] and "=" not in value[0].partition(" ")[2])) else None


def _on_next_line(text: str, at: int, named: Naming, line: re.Match[str], *, has_sign: bool) -> list[Found]:
    """A value that has a line to itself. Only YAML's indent, below a name alone, makes a plain word one."""
    first = _starts_line(text, at)
    quoted = first and has_sign and _QUOTED.match(text, line.end())
    if not (value := quoted or _ALONE.match(text, line.end())) or not (has_sign or (first and named == "sure")):
        return []
    start, end = value.span(1 if quoted else 0)
    is_yaml = first and has_sign and line[1] and named == "sure"
    if _is_literal(text[start:end], sure=True) and (is_yaml or looks_secret(text[start:end])):
        return [Found(start + a, start + b, kind, it) for a, b, kind, it in in_value(text[start:end], named)]
    return []


def _closing(text: str, start: int, quote: str) -> int:
    """Where a quoted value ends. A text that was cut short may lack the quote."""
    limit = min(start + 8192, len(text))
    for stop in "\n\0":
        limit = at if (at := text.find(stop, start, limit)) >= 0 else limit
    at = text.find(quote, start, limit)
    while at > start and text[at - 1] == "\\" and text[at - 2] != "\\":
        at = text.find(quote, at + 1, limit)
    return limit if at < 0 else at


def _starts_line(text: str, at: int) -> bool:
    return text[max(at - 20, 0) : at].rstrip(" \t")[-1:] in "\n\0"


def _is_literal(value: str, *, sure: bool) -> bool:
    """Whether a value without quotes is neither a variable nor, unless that is `sure`, the next word of a sentence."""
    is_variable = "_" in value and value.replace("_", "").replace(".", "").isalpha() and naming(value)  # db_password
    if not value or value.startswith(_NO_LITERALS) or (is_variable and not is_random(value)):
        return False
    return sure or len(value) >= 24 or is_random(value) or (len(value) >= 4 and not _WORDS.fullmatch(value))


def _unescaped(value: str) -> str:
    if "\\" in value:
        with suppress(ValueError):
            return str(json.loads(f'"{value}"'))
    return value
