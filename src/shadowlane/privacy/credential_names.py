"""Which names say that their value is a credential, and which values under such a name are not one."""

import re
from functools import lru_cache
from typing import Literal

Naming = Literal[
    "sure",  # As `password`: it holds a credential, whatever the value looks like.
    "token",  # As an argument called `token`: anything but a phrase, a path or a ticker.
    "maybe",  # As `auth`, which has other uses too: not a word or a label either.
    "code",  # As `?code=`, which mostly has other uses: only a long mix of letters and digits.
    "key",  # As `gemini_key`: the same, but a UUID is more often an id there.
    "header",  # The header Authorization: sure, but for the scheme at its start.
    "authorization",  # That header if a scheme follows. A payment has such a field too.
    "cookie",  # Its values have names of their own.
]

SHORTEST = 6  # Of a value that can be told from a word, and of a credential whose copies are looked for.
LONGEST_NAME = 80
CHOSEN = re.compile("pass|pw|secret", re.IGNORECASE)  # In the name of what a person may have chosen.
IN_QUERY: dict[str, Naming] = {
    **dict.fromkeys(("sig", "signature", "sessionid", "session_id", "pass", "pwd"), "sure"),
    **dict.fromkeys(("code", "appid", "app_id", "ticket"), "code"),
    "token": "token",
    "key": "maybe",
}

# Every name below holds one of these, and they are much faster to search for.
_STEM = re.compile("pass|pw|secret|key|token|auth|cookie|cred|bearer|jwt|sess|sig|assertion|verifier|code")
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
    | (?P<maybe>token|\b(?:auth|authentication|authorization|credentials?|creds|bearer|jwt|(?:amz|goog)\ signature)
      | secret\ ?id|^pass|^pwd
      | \b(?:subscription|license|account|app|application|session|client|service|admin|role)\ ?keys?)
    | (?P<code>\b(?:auth|oauth|authorization|device)\ ?code|assertion)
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
_RANDOM = re.compile(r"(?:[\w.-]{0,30}[_.-])?(?![A-Za-z]++(?![0-9])|[0-9]++(?![A-Za-z]))[A-Za-z0-9+]{14}[\w+/=-]*+")
_CODE = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[\w.~+/=*!$-]{16,}+", re.ASCII)
_WORDS_AND_NUMBERS = re.compile(rf"{_PIECE}(?:[-_./]{_PIECE})*+")
_TICKER = re.compile(r"[A-Z]{2,6}+(?:[-/][A-Z]{2,6}+)?|0x[0-9a-fA-F]{40}")
_NO_SECRETS = ("arn:", "/", "~/", "./", "C:\\", "<", "http://", "https://")


def naming(name: str) -> Naming | None:
    """How `name` names a credential, in any case and with any separators. A sentence is no name."""
    return _naming(name[-LONGEST_NAME:]) if name.count(" ") < 4 and not name.endswith(("?", ".")) else None


def may_name(word: str) -> bool:
    """A quick test that most words fail. One that passes may name a credential in some place."""
    lower = word.lower()
    return _STEM.search(lower) is not None or lower.endswith(tuple(IN_QUERY)) or lower == "phrase"


@lru_cache(maxsize=4096)
def _naming(name: str) -> Naming | None:
    if not _STEM.search(name.lower()):
        return None
    words = " ".join(_WORDS.findall(name)).lower()
    if not (match := _NAME.search(words)) or _OTHER_TOKEN.search(words) or words.startswith("no "):
        return None
    if match["key"]:
        return None if _OTHER_KEY.search(words) else "key"
    if name == "authorization":
        return "authorization"
    if _ABOUT_ONE.match(words) or _OTHER_SECRET.search(words):
        return "maybe"
    if match["maybe"] and name.endswith(("_TOKEN", "--token")):  # A variable of the environment, or an option.
        return "token"
    kinds: tuple[Naming, ...] = ("header", "cookie", "sure", "maybe", "code")
    return next(kind for kind in kinds if match[kind])


def is_credential(value: str, named: Naming) -> bool:
    """Whether a value that is so named is one, and not a type's name, a template's gap or the like."""
    if _PLACEHOLDER.fullmatch(value.strip()):
        return False
    match named:
        case "token":
            is_word = len(value) >= SHORTEST and " " not in value and value.isascii()
            return is_word and not value.startswith(_NO_SECRETS) and not _TICKER.fullmatch(value)
        case "maybe":
            return looks_secret(value)
        case "code":
            return bool(_CODE.fullmatch(value)) and not _WORDS_AND_NUMBERS.fullmatch(value)
        case "key":
            return _RANDOM.fullmatch(value) is not None
        case "authorization":
            return any(map(looks_secret, value.split()))
    return True


def looks_secret(value: str) -> bool:
    """Whether it is also unlike a label, a date and a path."""
    if not is_opaque(value) or value.startswith(_NO_SECRETS):
        return False
    return not _LABEL.fullmatch(value) or ("/" not in value and _CALLS_ITSELF_ONE.search(value) is not None)


def is_opaque(value: str) -> bool:
    """Whether it is unlike a word, a phrase and a small number."""
    return len(value) >= SHORTEST and " " not in value and value.isascii() and not _WORDLIKE.fullmatch(value)
