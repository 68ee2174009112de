"""Finding credentials in a text by their form: API keys, tokens, private keys and the passwords in URLs."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from shadowlane.privacy.credential_names import is_credential
from shadowlane.privacy.found import Cue, Found

_WORD = re.compile(r"[A-Za-z0-9_+/.~-]{16,}+={0,2}")
_AS_X = bytes(ord("x") if _WORD.match(chr(byte) * 16) else 0 for byte in range(256))
_PLAIN = r"(?:[A-Z]{2,5}+|[A-Za-z][a-z]{0,14}+(?:[A-Z][a-z]{2,14}+){0,5}+[0-9]{0,2}+|[0-9]{1,4}+)"
# What follows each prefix. A prefix is cut after a character that is rare in prose, which the search looks for.
_ISSUED = {
    # OpenAI, Anthropic and their like. Not words, as in sk-learn-pipeline-v2 or /sk-hynix-to-buy-8f3a9c21.
    "sk-": rf"(?=[\w-]{{0,40}}[0-9A-Z])(?!{_PLAIN}(?:[-_]{_PLAIN}){{1,20}}+(?![\w-]))"
    r"(?!(?<=[/-]sk-)(?:[a-z]{1,14}+-|[0-9]{1,4}+-){3})[\w-]{16,}+",
    "sk_live_ sk_test_ rk_live_ rk_test_ whsec_": r"\w{16,}+",  # Stripe
    "ghp_ gho_ ghu_ ghs_ ghr_ hf_ gsk_ npm_ r8_ shpat_ dop_v1_": r"[A-Za-z0-9]{20,}+",  # GitHub, Hugging Face, Groq
    "github_pat_ lsv2_ glpat- ya29.": r"[\w-]{20,}+",
    "xai- pplx-": r"\w{20}[\w-]*+",
    "pypi-": r"AgE[\w-]{20,}+",
    "AI": r"za[\w-]{20,}+",  # Google
    "AKI ASI": r"A[A-Z0-9]{16}(?![A-Za-z0-9])",  # AWS
    "xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp-": r"[\w-]{10,}+",  # Slack
    "hooks.": r"slack\.com/services/[\w/-]{20,}+",
    "discord.": r"com/api/webhooks/[\w/-]{20,}+",
    "AA": r"(?<=[0-9]{6}:AA)[\w-]{33}(?![\w-])",  # Telegram
    "SG.": r"[\w-]{16,32}+\.[\w-]{16,}+",  # SendGrid
    "eyJ": r"(?<![_-]eyJ)[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*+",  # A JSON Web Token
}
_KNOWN = re.compile(
    "|".join(f"(?:{'|'.join(map(re.escape, prefixes.split()))}){rest}" for prefixes, rest in _ISSUED.items()), re.ASCII
)
_PREFIXES = " ".join(_ISSUED).split()
# `re` skips to one given character many times faster than it tries each word. So prefixes are found from their last
# character, in the reversed text. Each must start a word, and not within an image, which holds them all by chance.
_BACKWARDS = {
    last: re.compile(
        f"(?:{'|'.join(re.escape(each[::-1]) for each in _PREFIXES if each[-1] == last)})"
        r"(?:(?![A-Za-z0-9])|(?=[0-9A-F]{2}%|[nrt]\\))(?![A-Za-z0-9+/]{200}|[A-Za-z0-9+/]{0,200}+,46esab;)"
    )
    for last in {each[-1] for each in _PREFIXES}
}
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:[A-Za-z0-9+/=\s:,]++|-(?!----))*+"
    r"(?:-----END [A-Z ]{0,40}-----)?"
)
# A password may hold any sign, so it goes on to the last @ of its URL.
_IN_URL = re.compile(
    r"""://(?:(?!git@)(?P<user>[^\s/:"\[{\0]{0,100}+):(?P<password>(?:[^\s":\0]|:(?!//)){1,2000})
        | (?P<token>(?=[A-Za-z_-]{0,40}[0-9]|[A-Za-z_-]{0,40}[a-z][A-Z])[\w-]{20,200}+)
          (?::x-oauth-basic|:)?)@(?!sha256:)""",
    re.VERBOSE,
)
# What only looks like a user and a password: a usual port of the web, a local host, or a port and then an @ that
# stands in a query or after a slash.
_ADDRESS = re.compile(
    r"(?:(?<=http)|(?<=https)|(?<=ws)|(?<=wss))://[^:]++:(?:80|443|[3-9]0[0-9]{2}|8[0-9]{3})[/,?;#]"
    r"|://(?:localhost|[0-9]++(?:\.[0-9]++){3}):[0-9]{1,5}+[/,?;#]"
    r"|://[^:]++:[0-9]{3,5}+(?=[/,?;])(?:[\w./-]*+(?<=/)@\Z|[\w./,:-]*+[?;][\w.-]{1,40}+=)"
)
_IN_MYSQL_ADDRESS = re.compile(r""":([^\s:"\0]{1,200})@tcp\(""")  # As Go's driver writes it.
_IN_ORACLE_ADDRESS = re.compile(r"""jdbc:oracle:(?:thin|oci):\w{1,100}+/([^\s@"\0]{1,200}+)@""")
_IN_CURL = re.compile(
    r"""curl(?:(?!curl)[^\0])*?[ '](?:-u|--user)(?:',)? ["']?[^\s:"'\0]{1,100}+:([^\s"'\\\0]{1,200}+)"""
)
_IN_MYSQL = re.compile(  # Only options, each with one word at most, stand between the command and its password.
    r"""mysql\w{0,8}+(?:[ '",]{1,4}+(?:-(?!p)[^\s'",\0]{1,100}+|[^\s'",\0-][^\s'",\0]{0,100}+(?=[ '",]{1,4}+-)))"""
    r"""{0,20}+[ '",]{1,4}+-p(?!ort\b|[0-9]++:)["']?([^\s"'\\\0]{1,200}+)"""
)
_DASHES = re.compile(r"""-(?<=[ '",-]-)[-up]""")  # Those two commands and a private key all hold this.
_IN_SQL = re.compile(
    r"'(?<= ')(?:(?<=PASSWORD ')|(?<=with password ')|(?i:(?<=identified by ')))([^\s'\0][^\n'\0]{0,200}+)'"
)
_UNWORDLIKE = re.compile("[0-9=]|[a-z][A-Z]{2}")
# It needs a digit, and not as in "12-character" or "SHA256-hashed", to be told from the rest of a sentence.
_TOLD = re.compile(
    r"""ass(?:word|phrase|code|wort)(?: is| was| to| ist| lautet):? ["'`]?(?!\w{1,8}-[a-z]{4})"""
    r"""(?=[^\s\0]{0,40}[0-9])([^\s"'`\0]{4,100}(?<![.,;)]))"""
)
_SAYS_SECRET = Cue(
    "(?:api|access|secret|private|subscription)[ _-]?key|(?:access|auth|api|refresh|session)[ _-]?token|secret"
    r"|passw(?:or)?d|bearer|authorization\W{1,6}(?:basic|token)"
)


def by_form(text: str) -> list[Found]:
    """The credentials that need no name."""
    found = [Found(*match.span(), "secret", match[0]) for match in _known(text)]
    # Each search reads the whole text, but one for a single character is fifty times as fast.
    patterns = [_IN_SQL] if "'" in text else []
    if "-" in text and _DASHES.search(text):
        found += (Found(*each.span(), "secret", "".join(each[0].split())) for each in _PRIVATE_KEY.finditer(text))
        patterns += _IN_CURL, _IN_MYSQL
    if has_at := "@" in text:
        patterns += [_IN_MYSQL_ADDRESS, _IN_ORACLE_ADDRESS] if "@tcp(" in text else [_IN_ORACLE_ADDRESS]
    logins = [each.span(1) for pattern in patterns for each in pattern.finditer(text)]
    if has_at:
        logins += _in_urls(text)
    for start, end in logins:
        if is_credential(value := unquote(text[start:end]), "sure"):
            found.append(Found(start, end, "secret", value))
    return found


def credentials(text: str, field: str) -> Iterator[Found]:
    """Those, and the words that a sentence calls a credential."""
    yield from by_form(text)
    yield from (Found(*match.span(1), "secret", match[1]) for match in _TOLD.finditer(text))
    for word in _long_words(text):
        named = _UNWORDLIKE.search(word[0]) and _SAYS_SECRET.before(text, word.start(), field)
        if named and not any(_known(word[0])):
            value = word[0].rstrip(".")
            yield Found(word.start(), word.start() + len(value), "secret", value)


def names_secret(field: str) -> bool:
    return bool(_SAYS_SECRET.before("", 0, field))


def is_issued(secret: str) -> bool:
    """Whether it has the form of a key that a provider draws at random, which nobody can guess."""
    return _KNOWN.fullmatch(secret) is not None


def _known(text: str) -> Iterator[re.Match[str]]:
    backwards, done = text[::-1], 0
    ends = [each.end() for last, pattern in _BACKWARDS.items() if last in text for each in pattern.finditer(backwards)]
    for start in sorted(len(text) - end for end in ends):
        if start >= done and (key := _KNOWN.match(text, start)):
            yield key
            done = key.end()


def _in_urls(text: str) -> Iterator[tuple[int, int]]:
    for login in _IN_URL.finditer(text):
        if not _ADDRESS.match(text, *login.span()):
            start, end = login.span(login.lastgroup or 0)
            yield start, end
            # The last @ may be in the path after all, so the copies of the shorter password are masked too.
            if (path := text.find("/", start, end)) > 0 and (at := text.rfind("@", start, path)) > 0:
                yield start, at


def _long_words(text: str) -> Iterator[re.Match[str]]:
    """As `_WORD.finditer`, which would try every letter of every short word."""
    shape, end = text.encode("ascii", "replace").translate(_AS_X), 0
    while (start := shape.find(b"x" * 16, end)) >= 0 and (word := _WORD.match(text, start)):
        yield word
        end = word.end()
