"""Finding API keys, tokens, private keys and the passwords in URLs."""

import re
from collections.abc import Iterator

from shadowlane.privacy.found import Cue, Found

_WORD = re.compile(r"[A-Za-z0-9_+/.~-]{16,}+={0,2}")
_AS_X = bytes(ord("x") if _WORD.match(chr(byte) * 16) else 0 for byte in range(256))
_KNOWN = re.compile(
    r"""(?<![A-Za-z0-9])(?:
      sk-(?=[\w-]{0,40}[0-9A-Z])[\w-]{16,}+                       # OpenAI, Anthropic and their like
    | (?:[sr]k_(?:live|test)|whsec)_\w{16,}+                      # Stripe
    | (?:gh[pousr]|hf|gsk|npm|r8|shpat|dop_v1)_[A-Za-z0-9]{20,}+  # GitHub, Hugging Face, Groq and others
    | (?:github_pat_|lsv2_|glpat-|pypi-AgE|xai-(?=\w{20})|pplx-(?=\w{20})|AIza|ya29\.)[\w-]{20,}+
    | (?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])                    # AWS
    | (?:xox[abeprs]|xapp)-[\w-]{10,}+                            # Slack
    | hooks\.slack\.com/services/[\w/]{20,}+
    | SG\.[\w-]{16,32}+\.[\w-]{16,}+                              # SendGrid
    | (?<![_-])eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*+                 # A JSON Web Token
    )""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:[A-Za-z0-9+/=\s:,]++|-(?!----))*+"
    r"(?:-----END [A-Z ]{0,40}-----)?"
)
_URL_PASSWORD = re.compile(r"""://[^\s/:@"]{0,100}+:([^\s/"\0]{1,200})@""")
_UNWORDLIKE = re.compile("[0-9=]|[a-z][A-Z]{2}")
_SAYS_SECRET = Cue(
    "(?:api|access|secret|private|subscription)[ _-]?key|(?:access|auth|api|refresh|session)[ _-]?token|secret"
    r"|passw(?:or)?d|bearer|authorization\W{1,6}(?:basic|token)"
)


def credentials(text: str, field: str) -> Iterator[Found]:
    for word in _long_words(text):
        known = [Found(*match.span(), "secret", match[0]) for match in _KNOWN.finditer(text, *word.span())]
        yield from known
        if not known and _UNWORDLIKE.search(word[0]) and _SAYS_SECRET.before(text, word.start(), field):
            value = word[0].rstrip(".")
            yield Found(word.start(), word.start() + len(value), "secret", value)
    for match in _PRIVATE_KEY.finditer(text):
        yield Found(*match.span(), "secret", "".join(match[0].split()))
    for match in _URL_PASSWORD.finditer(text):
        yield Found(*match.span(1), "secret", match[1])


def _long_words(text: str) -> Iterator[re.Match[str]]:
    """As `_WORD.finditer`, which would try every letter of every short word."""
    shape, end = text.encode("ascii", "replace").translate(_AS_X), 0
    while (start := shape.find(b"x" * 16, end)) >= 0 and (word := _WORD.match(text, start)):
        yield word
        end = word.end()
