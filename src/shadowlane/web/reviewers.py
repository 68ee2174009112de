"""Who reviews. Each browser is a reviewer, known by a cookie that also holds the name which they gave."""

import hashlib
import re
import secrets
from contextvars import ContextVar
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from shadowlane.store.annotations import Reviewer

MOST_NAME_CHARS = 60

_COOKIE = "shadowlane_reviewer"
_FORM = re.compile(rf"(?:^|;)\s*{_COOKIE}=([0-9a-f]{{32}})\.([\w%.~-]*)", re.ASCII)
_SECONDS = 400 * 86_400  # The longest that a browser keeps one.


class Browser(NamedTuple):
    """What the reviewer's cookie says. It gives no access, so it outlasts the server and holds on every port."""

    secret: str
    name: str = ""

    @classmethod
    def of(cls, cookies: str) -> Self:
        """From a `Cookie` header. A browser without the cookie is a new reviewer."""
        found = _FORM.search(cookies)
        return cls(found[1]).named(unquote(found[2])) if found else cls(secrets.token_hex(16))

    @property
    def id(self) -> str:
        return hashlib.sha256(self.secret.encode()).hexdigest()[:16]

    @property
    def cookie(self) -> str:
        value = f"{self.secret}.{quote(self.name, safe='', errors='replace')}"
        return f"{_COOKIE}={value}; Path=/; Max-Age={_SECONDS}; HttpOnly; SameSite=Lax"

    def named(self, name: str | None) -> Self:
        """As it is for None, and for a name that is too long."""
        if name is None or len(name := " ".join(name.split())) > MOST_NAME_CHARS:
            return self
        return self._replace(name=name)

    def owns(self, reviewer: Reviewer | None) -> bool:
        return reviewer is not None and reviewer.id == self.id

    def might_own(self, reviewer: Reviewer | None) -> bool:
        """Work without a name, or with this one's. A browser that has lost its cookie has no other claim to it."""
        return reviewer is None or reviewer.name in (None, self.name)

    def calls(self, reviewer: Reviewer | None) -> str:
        """The reviewer, as a sentence names them to this one."""
        if reviewer is None:
            return "an unknown reviewer"
        if self.owns(reviewer):
            return f"you ({reviewer.name})" if reviewer.name else "you"
        return reviewer.name or f"reviewer {reviewer.id[:4]}"


BROWSER = ContextVar("BROWSER", default=Browser(""))  # noqa: B039 - Of the request that is being answered.
