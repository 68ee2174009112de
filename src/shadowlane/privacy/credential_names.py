"""Which names say that their value is a credential, and which values under such a name are not one."""

import re
from functools import lru_cache
from typing import Literal

# A "sure" name holds a credential whatever its value looks like. A "maybe" name has other uses too, as `token` has.
# The values of "authorization" start with a scheme, and those of "cookie" have names of their own.
Naming = Literal["sure", "maybe", "authorization", "cookie"]

LONGEST_NAME = 80
# Every name below holds one of these, so a text without them needs no closer look.
STEMS = (b"pass", b"pw", b"secret", b"key", b"token", b"auth", b"cookie", b"cred", b"bearer", b"jwt", b"sess", b"sig")

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NAME = re.compile(
    r"""(?:
      (?P<authorization>(?:^(?:(?:x|http|proxy|header|forwarded|original)\ )*|\ x\ |\ header\ )authorization)
    | (?P<cookie>(?:^|\b(?:set|http|session|auth|request|response|header|login)\ )cookies?|cookie\ jar)
    | (?P<sure>
        pass\ ?(?:words?|phrase|code)|passw(?:d|ort)|\b(?:pwd|pw)|secrets?
      | \b(?:db|database|smtp|user|mail|email|admin|root|ftp|ssh|redis|mysql|pg|proxy|auth|login|key|store)\ ?pass
      | api\ ?keys?
      | \b(?:access|secret|private|signing|encryption|subscription|license|account|master|auth|app|application
          |session|client|consumer|functions|service|admin|role|ssh|hmac|jwt|openai|open\ ai|anthropic|stripe)\ ?keys?
      | \b(?:access|auth|oauth|refresh|api|id|session|bearer|security|private|secret|bot|csrf|xsrf)\ ?token
      | \b(?:access|auth|refresh)\ tokens|\b(?:jsessionid|phpsessid))
    | (?P<maybe>token|\b(?:auth|authentication|authorization|credentials?|creds|bearer|jwt|amz\ signature)|^pass)
    )(?:\ (?:value|str|string|plain|hash|base|b|header|confirm|confirmation|again|new|old|prod|dev|test|v))*\Z""",
    re.VERBOSE,
)
_OTHER_TOKEN = re.compile(
    r"(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor|sync|delta|resume|resumption|"
    r"idempotency|cancellation|\b(?:eos|bos|pad|unk|sep|cls|mask|stop|start|starting|end|special|max|min|per|first|last))"
    r" ?token\Z"
)
_ABOUT_ONE = re.compile(r"(?:forgot|forgotten|reset|change|has|is|show|use|requires?|needs?|min|max|num|n) ")
_PLACEHOLDER = re.compile(
    r"(?i:str|string|secretstr|none|null|nil|undefined|true|false|required|optional|redacted|x{3,}+"
    r"|your[ _-][a-z _-]++)?|[*•.…-]++"
    r"|<[A-Za-z_ -]++>|\[[A-Za-z_ -]++\]|\$?\{\{?+[A-Za-z_. ]*+\}\}?|\$[A-Z_]++|%(?:\(\w++\))?s"
)
_WORDLIKE = re.compile(r"[A-Z]?[a-z]{1,11}|[A-Z]{1,11}|[0-9.,]{1,11}")


def naming(name: str) -> Naming | None:
    """How `name` names a credential, in any case and with any separators. A sentence is no name."""
    return _naming(name[-LONGEST_NAME:]) if name.count(" ") < 4 and not name.endswith(("?", ".")) else None


@lru_cache(maxsize=4096)
def _naming(name: str) -> Naming | None:
    words = " ".join(_WORDS.findall(name)).lower()
    if not (match := _NAME.search(words)) or _OTHER_TOKEN.search(words):
        return None
    if name == "PWD" or _ABOUT_ONE.match(words):  # PWD is also the shell's working folder.
        return "maybe"
    kinds: tuple[Naming, ...] = ("authorization", "cookie", "sure", "maybe")
    return next(kind for kind in kinds if match[kind])


def is_credential(value: str, named: Naming) -> bool:
    """Whether a value that is so named is one, and not a type's name, a template's gap or the like."""
    if _PLACEHOLDER.fullmatch(value.strip()):
        return False
    return named != "maybe" or (is_opaque(value) and not value.startswith(("/", "<", "http://", "https://")))


def is_opaque(value: str) -> bool:
    """Whether it is unlike a word, a phrase and a small number."""
    return len(value) >= 6 and " " not in value and value.isascii() and not _WORDLIKE.fullmatch(value)
