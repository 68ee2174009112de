"""Which names say that their value is a credential, and which values under such a name are not one."""

import re
from functools import lru_cache
from typing import Literal, cast

Naming = Literal[
    "sure",  # As `password`: it holds a credential, whatever the value looks like.
    "token",  # As `github_token`: anything but a phrase, a path or a ticker.
    "maybe",  # As `auth`, which has other uses too: not a word or a label either.
    "random",  # As `gemini_key` or `?code=`, which mostly have other uses: only what looks drawn at random.
    "padded",  # As `primary_key`, which is mostly an id: only long base64 with its padding.
    "header",  # The header Authorization: sure, but for the scheme at its start.
    "authorization",  # That header if a scheme follows. A payment has such a field too.
    "cookie",  # Its values have names of their own.
]

SHORTEST = 6  # Of a value that can be told from a word, and of a credential whose copies are looked for.
LONGEST_NAME = 80
CHOSEN = re.compile("pass|pw|secret", re.IGNORECASE)  # In the name of what a person may have chosen.
IN_QUERY: dict[str, Naming] = {
    **dict.fromkeys(("key", "sig", "signature", "sessionid", "session_id"), "maybe"),
    **dict.fromkeys(("code", "appid", "app_id", "ticket"), "random"),
    "pwd": "sure",
}

# Every name below holds one of these, and they are much faster to search for.
STEMS: tuple[str, ...] = ("pass", "pw", "secret", "key", "token", "auth", "cookie", "cred", "bearer", "jwt", "sess")
STEMS += ("sig", "code", "assertion", "verifier")
_STEM = re.compile("|".join(STEMS))
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NAME = re.compile(
    r"""(?:
      (?P<header>(?:^(?:(?:x|http|proxy|header|forwarded|original)\ )*|\ x\ |\ header\ )authorization)
    | (?P<cookie>(?:^|\b(?:set|http|session|auth|request|response|header|login)\ )cookies?|cookie\ jar)
    | (?P<sure>
        pass\ ?(?:words?|phrase|code)|passw(?:d|ort)|\ pwd|\bpw|secrets?
      | \b(?:db|database|smtp|user|mail|email|admin|root|ftp|ssh|redis|mysql|pg|proxy|auth|login|key|store)\ ?pass
      | api\ ?keys?
      | \b(?:access|secret|private|priv|signing|encryption|master|auth
          |consumer|functions|ssh|hmac|jwt|openai|open\ ai|anthropic|stripe)\ ?keys?
      | \b(?:access|auth|oauth|refresh|api|id|session|bearer|security|private|secret|bot|csrf|xsrf)\ ?token
      | \b(?:access|auth|refresh|api)\ tokens|\b(?:jsessionid|phpsessid)
      | client\ ?assertion|(?:code|pkce|oauth)\ ?verifier)
    | (?P<token>token)
    | (?P<maybe>\b(?:auth|authentication|authorization|credentials?|creds|bearer|jwt|(?:amz|goog)\ signature)
      | secret\ ?id|^pass|^pwd
      | \b(?:subscription|license|account|app|application|session|client|service|admin|role)\ ?keys?)
    | (?P<padded>\b(?:primary|foreign|sort|partition|range|row|shard|routing|lookup|unique|id|index|object|s|file|item
          |record|entity|message|doc|document|issue|project|order|group|parent|translation|label|config|setting|feature
          |flag|metric|image|asset)\ key\Z)
    | (?P<random>\b(?:auth|oauth|authorization|device)\ ?code|assertion|\ key)
    )(?:\ (?:value|str|string|plain|plaintext|raw|text|input|hash|base|b|header|confirm|confirmation|again|repeat|new
      |old|current|prod|production|live|staging|stage|dev|test|local|override|primary|secondary|backup
      |fallback|v))*\Z""",
    re.VERBOSE,
)
_NEVER_ONE = re.compile(
    r"(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor|sync|delta|resume|resumption|"
    r"idempotency|cancellation|\b(?:eos|bos|pad|unk|sep|cls|mask|stop|start|starting|end|special|max|min|per|first|last))"
    r" ?token\Z|\Ano "
    r"|\b(?:idempotency|dedupe?|deduplication|cache|hash|public|pub|publishable|site|host|page|next|start|"
    r"evaluated) key\Z"
)
_ABOUT_ONE = re.compile(r"(?:forgot|forgotten|reset|change|has|is|show|use|requires?|needs?|min|max|num|n) ")
_OTHER_SECRET = re.compile(r"\b(?:trade|top|open|business|company|military|family|dirty|dark|little|victorias?) secret")
_PLACEHOLDER = re.compile(
    r"(?i:str|string|bytes|secretstr|none|null|nil|undefined|true|false|required|optional|redacted|oauth2?|x{3,}+"
    r"|your[ _-][a-z _-]++)?|[*•.…-]++"
    r"|<[A-Za-z_ -]++>|\[[A-Za-z_ -]++\]|\$?\{\{?+[A-Za-z_. ]*+\}\}?|\$[A-Z_]++|%(?:\(\w++\))?s"
)
_WORDLIKE = re.compile(r"[A-Z]?[a-z]{1,11}|[A-Z]{1,11}|[0-9.,]{1,11}")
_PIECE = r"(?:[A-Z]?[a-z]{1,15}+|[A-Z]{1,11}+|[0-9]{1,8}+|[A-Za-z][0-9]{1,2}+)"
# Such as ETH-USD, chat-42, reports/2024/may.csv, an Ethereum address, and abbreviations like MD,PhD or Ph.D.
_LABEL = re.compile(
    rf"{_PIECE}(?:[-_.,:']{_PIECE}){{0,2}}\.?|(?=.*/){_PIECE}(?:[-_./]{_PIECE})++/?|0x[0-9a-fA-F]{{40}}"
    r"|(?:[A-Z][A-Za-z]{0,4}+[,./;-]{1,2}+)++(?:[A-Z][A-Za-z]{0,4}+)?"
)
_CALLS_ITSELF_ONE = re.compile("secret|passw|token", re.IGNORECASE)
_KEY_ALPHABET = re.compile(r"[\w.~+/*!$:|-]{14,}+=*+", re.ASCII)
_WORD = (
    r"(?:[A-Za-z][a-z]{1,11}+(?:[A-Z][a-z]{2,11}+){1,6}+[0-9]?|(?:[A-Z]?[a-z]{1,10}+|[A-Z]{1,11}+)[0-9]{1,4}+"
    r"|[A-Z]?[a-z]{1,15}+|[A-Z]{1,15}+|[0-9]++)(?![A-Za-z0-9])"
)
# Words and numbers, a serial number such as 1Z999AA10123456784, or a file's name.
_READABLE = re.compile(
    rf"(?:_|[./~]{{0,3}}+){_WORD}(?:[-_./:|+]{_WORD})*+/?|(?=.*[G-Z])[A-Z0-9]{{1,8}}[0-9]{{9,}}+[A-Z]{{0,2}}"
    r"|.*\.[a-z]{2,4}+[0-9]?"
)
_PADDED = re.compile(r"[\w+/-]{42,}+==?", re.ASCII)
_BASE64 = re.compile(r"(?=.*[A-Z])[A-Za-z0-9+/]++=*+")
_TICKER = re.compile(r"[A-Z]{2,6}+(?:[-/][A-Z]{2,6}+)?|0x[0-9a-fA-F]{40}")
_PLACES = ("arn:", "/", "~/", "./", "C:\\", "<", "http://", "https://")


def naming(name: str) -> Naming | None:
    """How `name` names a credential, in any case and with any separators. A sentence is no name."""
    return _naming(name[-LONGEST_NAME:]) if name.count(" ") < 4 and not name.endswith(("?", ".")) else None


@lru_cache(maxsize=4096)
def _naming(name: str) -> Naming | None:
    if not _STEM.search(name.lower()):
        return None
    words = " ".join(_WORDS.findall(name)).lower()
    if not (match := _NAME.search(words)) or _NEVER_ONE.search(words):
        return None
    named = cast("Naming", match.lastgroup)
    if name == "authorization":
        return "authorization"
    is_doubtful = _ABOUT_ONE.match(words) or _OTHER_SECRET.search(words)
    return "maybe" if is_doubtful and named not in ("random", "padded") else named


def is_credential(value: str, named: Naming) -> bool:
    """Whether a value that is so named is one, and not a type's name, a template's gap or the like."""
    if _PLACEHOLDER.fullmatch(value.strip()):
        return False
    match named:
        case "token":
            is_word = len(value) >= SHORTEST and " " not in value and value.isascii()
            return is_word and not _is_place(value) and not _TICKER.fullmatch(value)
        case "maybe":
            return looks_secret(value)
        case "random":
            return is_random(value)
        case "padded":
            return _PADDED.fullmatch(value) is not None
        case "authorization":
            return any(map(looks_secret, value.split()))
    return True


def looks_secret(value: str) -> bool:
    """Whether it is also unlike a label, a date and a path."""
    if not is_opaque(value) or _is_place(value):
        return False
    return not _LABEL.fullmatch(value) or ("/" not in value and _CALLS_ITSELF_ONE.search(value) is not None)


def is_random(value: str) -> bool:
    """Whether it is long, in an alphabet that keys are written in, and cannot be read as anything else."""
    return _KEY_ALPHABET.fullmatch(value) is not None and not _READABLE.fullmatch(value)


def _is_place(value: str) -> bool:
    """Whether it is a path, an address or a tag. One key in 64 that is written in base64 starts with a slash too."""
    return value.startswith(_PLACES) and not (_BASE64.fullmatch(value) and is_random(value))


def is_opaque(value: str) -> bool:
    """Whether it is unlike a word, a phrase and a small number."""
    return len(value) >= SHORTEST and " " not in value and value.isascii() and not _WORDLIKE.fullmatch(value)
