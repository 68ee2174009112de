"""Finding credentials in a text by their form: API keys, tokens, private keys and the passwords in URLs."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from shadowlane.privacy.credential_names import is_credential
from shadowlane.privacy.found import Cue, Found

_WORD = re.compile(r"[A-Za-z0-9_+/.~-]{16,}+={0,2}")
_AS_X = bytes(ord("x") if _WORD.match(chr(byte) * 16) else 0 for byte in range(256))
_KNOWN = re.compile(
    r"""(?=[AeSdghlnprswxy])(?:(?<![A-Za-z0-9])|(?<=%[0-9A-F]{2})|(?<=\\[nrt]))(?:
      (?!(?<=[/-])sk(?:-[a-z]{1,14}+|-[0-9]{1,4}+){3}-)           # Not the words of an address, as in /sk-hynix-to-buy-
      sk-(?=[\w-]{0,40}[0-9A-Z])[\w-]{16,}+                       # OpenAI, Anthropic and their like
    | (?:[sr]k_(?:live|test)|whsec)_\w{16,}+                      # Stripe
    | (?:gh[pousr]|hf|gsk|npm|r8|shpat|dop_v1)_[A-Za-z0-9]{20,}+  # GitHub, Hugging Face, Groq and others
    | (?:github_pat_|lsv2_|glpat-|pypi-AgE|xai-(?=\w{20})|pplx-(?=\w{20})|AIza|ya29\.)[\w-]{20,}+
    | (?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])                    # AWS
    | (?:xox[abeprs]|xapp)-[\w-]{10,}+                            # Slack
    | (?:hooks\.slack\.com/services|discord\.com/api/webhooks)/[\w/-]{20,}+
    | (?<=[0-9]{6}:)AA[\w-]{33}(?![\w-])                          # Telegram
    | SG\.[\w-]{16,32}+\.[\w-]{16,}+                              # SendGrid
    | (?<![_-])eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*+                 # A JSON Web Token
    )""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:[A-Za-z0-9+/=\s:,]++|-(?!----))*+"
    r"(?:-----END [A-Z ]{0,40}-----)?"
)
_IN_URL = re.compile(
    r"""://(?!(?:(?<=http://)|(?<=https://))[\w.-]{1,100}+:[0-9]{1,5}[?\#])
       (?:(?!git@)[^\s/:"\[{]{0,100}+:                               # A user, who may be an email address
         (?![0-9]{1,5}(?:[/,]|[?;\#][\w.-]{0,40}+[=/]))                  # Not a port
         ([^\s/"\0]{1,2000}|[^\s@"\0]{1,200}+)                           # The password
       | ((?=[A-Za-z_-]{0,40}[0-9])[\w-]{20,200}+)(?::x-oauth-basic|:)?  # A token as the user
    )@""",
    re.VERBOSE,
)
# By the words that a text must hold for each: the addresses of Go's MySQL driver and of Oracle, commands and SQL.
_IN_LOGIN = {
    "@tcp(": re.compile(r""":([^\s:"\0]{1,200})@tcp\("""),
    "jdbc:oracle": re.compile(r""":(?:thin|oci):\w{1,100}+/([^\s@"\0]{1,200}+)@"""),
    "curl": re.compile(r"""[ '](?:-u|--user)(?:',)? ["']?[^\s:"']{1,100}+:([^\s"'\\\0]{1,200}+)"""),
    "mysql": re.compile(  # Only options, each with one word at most, stand between the command and its password.
        r"""mysql\w{0,8}+(?:[ '",]{1,4}+(?:-(?!p)[^\s'",]{1,100}+|[^\s'",-][^\s'",]{0,100}+(?=[ '",]{1,4}+-)))"""
        r"""{0,20}+[ '",]{1,4}+-p(?!ort\b|[0-9]++:)["']?([^\s"'\\\0]{1,200}+)"""
    ),
    **{
        words: re.compile(rf"{words}([^\s'\0][^\n'\0]{{0,200}}+)'")
        for words in ("PASSWORD '", "with password '", "IDENTIFIED BY '", "identified by '")
    },
}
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
    if "-----BEGIN" in text:
        found += (Found(*each.span(), "secret", "".join(each[0].split())) for each in _PRIVATE_KEY.finditer(text))
    if "@" in text or "'" in text or " -" in text:
        logins = [each for words, pattern in _IN_LOGIN.items() if words in text for each in pattern.finditer(text)]
        if "@" in text:
            logins += _IN_URL.finditer(text)
        for match in logins:
            if is_credential(value := unquote(match[group := 1 if match[1] else 2]), "sure"):
                found.append(Found(*match.span(group), "secret", value))
    return found


def credentials(text: str, field: str) -> Iterator[Found]:
    """Those, and the words that a sentence calls a credential."""
    yield from by_form(text)
    yield from (Found(*match.span(1), "secret", match[1]) for match in _TOLD.finditer(text))
    for word in _long_words(text):
        named = _UNWORDLIKE.search(word[0]) and _SAYS_SECRET.before(text, word.start(), field)
        if named and not _KNOWN.search(text, *word.span()):
            value = word[0].rstrip(".")
            yield Found(word.start(), word.start() + len(value), "secret", value)


def has_known_form(text: str) -> bool:
    """For a text without a space or an @: False if `by_form` can find nothing. For a short one it is much faster."""
    return _KNOWN.search(text) is not None


def is_issued(secret: str) -> bool:
    """Whether it has the form of a key that a provider draws at random, which nobody can guess."""
    return _KNOWN.fullmatch(secret) is not None


def _known(text: str) -> Iterator[re.Match[str]]:
    for word in _long_words(text):
        if not text.endswith(";base64,", 0, word.start()):  # A large image holds every short prefix by chance.
            yield from _KNOWN.finditer(text, *word.span())


def _long_words(text: str) -> Iterator[re.Match[str]]:
    """As `_WORD.finditer`, which would try every letter of every short word."""
    shape, end = text.encode("ascii", "replace").translate(_AS_X), 0
    while (start := shape.find(b"x" * 16, end)) >= 0 and (word := _WORD.match(text, start)):
        yield word
        end = word.end()
