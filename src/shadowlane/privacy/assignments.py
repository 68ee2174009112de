"""Finding credentials that a text names, as a header, a URL's query, a connection string or a piece of JSON does."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from shadowlane.privacy.credential_names import LONGEST_NAME, STEMS, Naming, is_credential, is_opaque, naming
from shadowlane.privacy.found import Found
from shadowlane.privacy.pseudonyms import DIGITS

# Every repeat below is bounded or cannot backtrack, so the time is linear.
_SIGN = re.compile(
    r"""[\w-]{0,40}+(?P<sign>(?:\\{0,7}+["']\]?)?[ \t]{0,8}+(?:=>|:=|=(?!=)|:(?![:/]))[ \t]{0,8}+|%3[Dd]"""
    r"""|>(?=[^<>]{1,200}+</)|["'],[ ]?(?=b?["'])|[ ](?:provided|supplied|given|used):[ ]|[ ](?=[^\s-]))""",
    re.ASCII,
)
_STEM = re.compile(b"|".join(STEMS).decode())
_NAME_BACKWARDS = re.compile(r"[\w-]*+", re.ASCII)
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}|\\(?:[nrt]|u[0-9a-f]{4})")
_REST_OF_PSEUDONYM = re.compile(rf":[0-9a-f]{{{DIGITS}}}\]")
_OPENING = re.compile(r"""(?:\[|\(|SecretStr\()?[bf]?(\\{0,7}+["'])""")
# What a person chooses may hold any sign, so there a separator counts only if another name or a space follows it.
_CHOSEN = re.compile("pass|pw|secret", re.IGNORECASE)
_FREE = re.compile(r"""(?:[^\s"'`\\&;,<\0\u2e80-\uffff]|[&;,](?![\w.-]{1,40}+[=;]|[\s"'\\]))++""")
_TOKEN = re.compile(r"""[^\s"'`\\&;,<>\0\x80-\uffff]++""")
_ENCODED = re.compile(r"(?:[\w.~+-]|%(?!2[0267C]|29|0A|[89A-F])[0-9A-Fa-f]{2})++", re.ASCII)
_WORDS = re.compile(r"[*_]*+[^\W\d_]++(?:[/’-][^\W\d_]++)*+[*_?!]*+|[0-9]{1,2}[+-][0-9a-z]*+")
_BRACED = re.compile(r"\{([^{}\n]{1,200}+)\}(?=;|\Z)")
_LINE = re.compile(r"""[^\s"'\\;]++(?:; ?[^\s"'\\;]++)*+""")
_SCHEME = re.compile(r"(?i:bearer|basic|token|bot|key|api-?key|negotiate|ntlm) ++")
_COOKIE = re.compile(r"(?:\A|(?<=;))\s*+([^\s=;]++)=([^\s;]++)")
_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite")
_CODE = re.compile(r"[A-Za-z_][\w.]*+[(\[].*|(?:self|os|args|config|settings|process|env|request|req|this|user)\..*")
_NO_LITERALS = ("[", "{", "(", "http://", "https://")
_WORD_BEFORE = re.compile(r"[A-Za-z]++ \Z")
IN_QUERY: dict[str, Naming] = {
    "key": "maybe",
    "sig": "sure",
    "signature": "sure",
    "sessionid": "sure",
    "session_id": "sure",
    "pass": "sure",
    "pwd": "sure",
}


def by_name(text: str) -> list[Found]:
    """The values that follow a credential's name."""
    lower, found, done = text.encode("ascii", "replace").lower(), list[Found](), 0
    signs = {}
    for stem in STEMS:
        at = lower.find(stem)
        while at >= 0:
            if sign := _SIGN.match(text, at):
                signs[sign.start("sign")] = sign["sign"]
            at = lower.find(stem, at + len(stem))
    spare = 8 * len(text)  # A value that is no credential may hold one, so it is read again, but not without end.
    for end, sign_text in sorted(signs.items()):
        if end >= done:
            within, read = _assignment(text, end, sign_text)
            found += within
            spare -= read - end
            done = read if within or spare < 0 else end
    return found


def has_stem(text: str) -> bool:
    """False if `by_name` can find nothing. For a short text it is much faster."""
    return _STEM.search(text.lower()) is not None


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


def _assignment(text: str, end: int, sign: str) -> tuple[list[Found], int]:
    """What follows the name that ends at `end`, and how far the text was read for it."""
    backwards = _NAME_BACKWARDS.match(text[max(end - LONGEST_NAME, 0) : end][::-1])
    name = backwards[0][::-1] if backwards else ""
    before, start = text[max(end - len(name) - 6, 0) : end - len(name)], end + len(sign)
    if escape := _ESCAPE.match(before[-1:] + name):  # The 26 of %26 and the n of \n are no part of the name.
        before, name = before + escape[0][1:], name[len(escape[0]) - 1 :]
    tight, encoded = sign in ("=", ">", "%3D", "%3d"), "%" in sign
    in_query = tight and before.endswith(("?", "&", "&amp;", "%3F", "%26", "\\u0026"))
    named = (IN_QUERY.get(name.lower()) if in_query else None) or naming(name)
    if name.lower() == "pwd" and before.endswith(";"):  # In a connection string it is no working folder.
        named = "sure"
    elif named != "sure" and before.endswith(" ") and sign != " ":  # A name of two words, such as "API key".
        word = _WORD_BEFORE.search(text, max(end - len(name) - 14, 0), end - len(name))
        if word and naming(word[0] + name) == "sure" and name.lower() in ("key", "token", "phrase"):
            name, named = word[0] + name, "sure"
    if (
        not named
        or (sign == " " and not name.startswith("--") and name.lower() != "bearer")
        or ("," in sign and not _is_header(name, before))
        or (before.endswith("[") and _REST_OF_PSEUDONYM.match(text, end))
    ):
        return [], end
    if opening := _OPENING.match(text, start):
        start = opening.end()
        stop = read = _closing(text, start, opening[1])
        if name.startswith("--") and text.startswith("--", start):  # The next option.
            return [], start
    elif before.endswith(";") and (braced := _BRACED.match(text, start)):  # As ODBC quotes a value.
        (start, stop), read = braced.span(1), braced.end()
    else:
        if scheme := named != "cookie" and _SCHEME.match(text, start):
            start, tight = scheme.end(), named != "maybe"
        reader = _FREE if _CHOSEN.search(name) else _LINE if named == "cookie" and ":" in sign else _TOKEN
        bare = (_ENCODED if encoded else reader).match(text, start)
        read = bare.end() if bare else start
        stop = start + len(text[start:read].rstrip(".,;:)}] "))
        if not _is_literal(text[start:stop], name, sure=tight or _fills_line(text, end - len(name), read)):
            return [], read
        if scheme and tight:  # Only a plain word, as in "Bearer token", is no credential here.
            named = "sure" if is_opaque(text[start:stop]) else "maybe"
    meant = unquote if in_query or encoded else _unescaped if opening else str
    within = in_value(text[start:stop], named)
    return [Found(start + each.start, start + each.end, each.kind, meant(each.value)) for each in within], read


def _is_header(name: str, before: str) -> bool:
    """Whether a name that a comma follows starts a pair, as in `('X-Api-Key', '...')` and `'--password', '...'`."""
    if name.startswith("--"):
        return True
    return before.rstrip("'\"b").endswith("(") and (
        "-" in name or naming(name) in ("header", "authorization", "cookie")
    )


def _closing(text: str, start: int, quote: str) -> int:
    """Where a quoted value ends. A text that was cut short may lack the quote."""
    limit = min(start + 8192, len(text))
    limit = newline if (newline := text.find("\n", start, limit)) >= 0 else limit
    at = text.find(quote, start, limit)
    while at > start and text[at - 1] == "\\" and text[at - 2] != "\\":
        at = text.find(quote, at + 1, limit)
    return limit if at < 0 else at


def _fills_line(text: str, start: int, end: int) -> bool:
    """Whether the name and the value are a line of their own, as in a file of settings."""
    lead = text[max(start - 20, 0) : start].rstrip(" \t")
    return (not lead or lead.endswith("\n")) and text[end : end + 1] in ("", "\r", "\n")


def _is_literal(value: str, name: str, *, sure: bool) -> bool:
    """Whether a value without quotes is neither code nor, unless that is `sure`, the next word of a sentence."""
    if not value or value.startswith(_NO_LITERALS) or value.lower() == name.lower() or _CODE.fullmatch(value):
        return False
    if (
        "_" in value and value.replace("_", "").replace(".", "").isalpha() and naming(value)
    ):  # As in password=db_password.
        return False
    return sure or len(value) >= 24 or (len(value) >= 4 and not _WORDS.fullmatch(value))


def _unescaped(value: str) -> str:
    if "\\" in value:
        with suppress(ValueError):
            return str(json.loads(f'"{value}"'))
    return value
