"""Which names say that their value is a credential, and which values under such a name are not one."""

import re
from functools import lru_cache
from typing import Literal

# A "sure" name holds a credential whatever its value looks like. A "maybe" name has other uses too, as `token` has.
# A "key" name, such as `gemini_key`, mostly has other uses, so its value must look drawn at random.
# A "header" is sure, but for the scheme at its start. "authorization" is that header only if a scheme follows, since
# a payment has such a field too. The values of "cookie" have names of their own.
Naming = Literal["sure", "maybe", "key", "header", "authorization", "cookie"]

LONGEST_NAME = 80
# Every name below holds one of these, so a text without them needs no closer look.
STEMS = (b"pass", b"pw", b"secret", b"key", b"token", b"auth", b"cookie", b"cred", b"bearer", b"jwt", b"sess", b"sig")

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
      | \b(?:access|auth|refresh|api)\ tokens|\b(?:jsessionid|phpsessid))
    | (?P<maybe>token|\b(?:auth|authentication|authorization|credentials?|creds|bearer|jwt|(?:amz|goog)\ signature)
      | ^pass|^pwd|\b(?:subscription|license|account|app|application|session|client|service|admin|role)\ ?keys?)
    | (?P<key>\ key)
    )(?:\ (?:value|str|string|plain|plaintext|raw|text|input|hash|base|b|header|confirm|confirmation|again|repeat|new
      |old|current|prod|production|live|staging|stage|dev|test|local|override|primary|secondary|backup
      |fallback|v))*\Z""",
    re.VERBOSE,
)
_OTHER_TOKEN = re.compile(
    r"(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor|sync|delta|resume|resumption|"
    r"idempotency|cancellation|\b(?:eos|bos|pad|unk|sep|cls|mask|stop|start|starting|end|special|max|min|per|first|last))"
    r" ?token\Z"
)
_OTHER_KEY = re.compile(
    r"\b(?:idempotency|dedupe?|deduplication|cache|primary|foreign|sort|partition|range|hash|row|shard|routing|lookup|"
    r"unique|id|index|public|pub|publishable|site|host|object|s|file|blob|storage|item|record|entity|message|doc|"
    r"document|issue|project|order|group|parent|page|next|start|evaluated|translation|label|config|setting|feature|flag|"
    r"metric|image|asset) key\Z"
)
_ABOUT_ONE = re.compile(r"(?:forgot|forgotten|reset|change|has|is|show|use|requires?|needs?|min|max|num|n) ")
_PLACEHOLDER = re.compile(
    r"(?i:str|string|bytes|secretstr|none|null|nil|undefined|true|false|required|optional|redacted|oauth2?|x{3,}+"
    r"|your[ _-][a-z _-]++)?|[*•.…-]++"
    r"|<[A-Za-z_ -]++>|\[[A-Za-z_ -]++\]|\$?\{\{?+[A-Za-z_. ]*+\}\}?|\$[A-Z_]++|%(?:\(\w++\))?s"
)
_WORDLIKE = re.compile(r"[A-Z]?[a-z]{1,11}|[A-Z]{1,11}|[0-9.,]{1,11}")
_PIECE = r"(?:[A-Z]?[a-z]{1,15}+|[A-Z]{1,11}+|[0-9]{1,8}+|[A-Za-z][0-9]{1,2}+)"
# Such as ETH-USD, chat-42, reports/2024/may.csv and an Ethereum address.
_LABEL = re.compile(
    rf"{_PIECE}(?:[-_.,:']{_PIECE}){{0,2}}\.?|(?=.*/){_PIECE}(?:[-_./]{_PIECE})++/?|0x[0-9a-fA-F]{{40}}"
)
_CALLS_ITSELF_ONE = re.compile("secret|passw|token", re.IGNORECASE)
_RANDOM = re.compile(r"(?:[\w.-]{0,30}[_.-])?(?![A-Za-z]++(?![0-9])|[0-9]++(?![A-Za-z]))[A-Za-z0-9+]{14}[\w+/=-]*+")
_NO_SECRETS = ("/", "~/", "./", "C:\\", "<", "http://", "https://")


def naming(name: str) -> Naming | None:
    """How `name` names a credential, in any case and with any separators. A sentence is no name."""
    return _naming(name[-LONGEST_NAME:]) if name.count(" ") < 4 and not name.endswith(("?", ".")) else None


@lru_cache(maxsize=4096)
def _naming(name: str) -> Naming | None:
    words = " ".join(_WORDS.findall(name)).lower()
    if not (match := _NAME.search(words)) or _OTHER_TOKEN.search(words) or words.startswith("no "):
        return None
    if match["key"]:
        return None if _OTHER_KEY.search(words) else "key"
    if name == "authorization":
        return "authorization"
    if _ABOUT_ONE.match(words):
        return "maybe"
    kinds: tuple[Naming, ...] = ("header", "cookie", "sure", "maybe")
    return next(kind for kind in kinds if match[kind])


def is_credential(value: str, named: Naming) -> bool:
    """Whether a value that is so named is one, and not a type's name, a template's gap or the like."""
    if _PLACEHOLDER.fullmatch(value.strip()):
        return False
    if named == "key":
        return _RANDOM.fullmatch(value) is not None
    if named == "authorization":
        return any(map(looks_secret, value.split()))
    return named != "maybe" or looks_secret(value)


def looks_secret(value: str) -> bool:
    """Whether it is also unlike a label, a date and a path."""
    if not is_opaque(value) or value.startswith(_NO_SECRETS):
        return False
    return not _LABEL.fullmatch(value) or ("/" not in value and _CALLS_ITSELF_ONE.search(value) is not None)


def is_opaque(value: str) -> bool:
    """Whether it is unlike a word, a phrase and a small number."""
    return len(value) >= 6 and " " not in value and value.isascii() and not _WORDLIKE.fullmatch(value)
