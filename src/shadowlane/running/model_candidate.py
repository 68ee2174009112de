"""A candidate made of data alone."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, get_args

from shadowlane import checks
from shadowlane.record import Api

PRIMARYS_MODEL = "same-model"  # As a name, it leaves each request's own model in place.


@dataclass(frozen=True)
class Model:
    """Is asked each of the primary's model calls again. Its tool calls are recorded, and never run.

    Args:
        name: The model, as its server knows it.
        base_url: Its server. By default, the primary's.
        api_key_env: The environment variable with its key. Without one, the primary's key goes along, but only to the
            primary's own origin.
        instructions: Replaces the system prompt.
        api: "chat", "responses" or "anthropic". By default what `base_url` shows, or else the primary's.
        params: Fields to set in its requests, by their names in its API. None removes one, and `...` passes on the
            primary's value of a field that shadowlane does not know.
    """

    name: str
    _: KW_ONLY
    base_url: str | None = None
    api_key_env: str | None = None
    instructions: str | None = None
    api: Api | None = None
    params: Mapping[str, Any] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        from shadowlane.llm.addresses import checked_url  # Only a Model pays for loading an HTTP library.
        from shadowlane.llm.wire.params import checked_params

        checks.label("A model's name", self.name)
        if self.base_url is not None:
            checked_url("The candidate's URL", self.base_url)
        if self.api_key_env is not None and not re.fullmatch(r"[A-Za-z_]\w{0,63}", str(self.api_key_env)):
            raise ValueError(
                "For the candidate's key, give the name of an environment variable, such as OPENAI_API_KEY, and not "
                "the key itself."
            )
        if self.instructions is not None and not (isinstance(self.instructions, str) and self.instructions.strip()):
            raise ValueError("The candidate's instructions must be text that is not blank.")
        if self.api is not None and self.api not in get_args(Api):
            raise ValueError(f"The candidate's API must be chat, responses or anthropic, got {self.api!r}.")
        if self.params is not None:
            object.__setattr__(self, "params", checked_params(self.params))

    @property
    def _version(self) -> str:
        """So that two models, prompts or sets of parameters are never pooled."""
        params = json.dumps(self.params, sort_keys=True, default=str) if self.params else ""
        given = (self.instructions or "") + params
        return f"{self.name}+{hashlib.sha256(given.encode(errors='replace')).hexdigest()[:8]}" if given else self.name
