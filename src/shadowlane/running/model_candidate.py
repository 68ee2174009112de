"""A candidate made of data alone."""

import hashlib
import re
from dataclasses import KW_ONLY, dataclass

from shadowlane import checks

PRIMARYS_MODEL = "same-model"  # As a name, it leaves each request's own model in place.


@dataclass(frozen=True)
class Model:
    """Is asked each of the primary's model calls again. Its tool calls are recorded, and never run.

    Args:
        name: The model, as its server knows it.
        base_url: A server that speaks the same API as the primary's. By default, the primary's.
        api_key_env: The environment variable with its key. Without one, the primary's key goes along, but only to the
            primary's own origin.
        instructions: Replaces the system prompt.
    """

    name: str
    _: KW_ONLY
    base_url: str | None = None
    api_key_env: str | None = None
    instructions: str | None = None

    def __post_init__(self) -> None:
        from shadowlane.llm.addresses import checked_url  # Only a Model pays for loading an HTTP library.

        checks.label("A model's name", self.name)
        if self.base_url is not None:
            checked_url("The candidate's URL", self.base_url)
        if self.api_key_env is not None and not re.fullmatch(r"[A-Za-z_]\w{0,63}", str(self.api_key_env)):
            raise ValueError("The candidate's key is given by the name of an environment variable, not by its value.")
        if self.instructions is not None and not (isinstance(self.instructions, str) and self.instructions.strip()):
            raise ValueError("The candidate's instructions must be text that is not blank.")

    @property
    def _version(self) -> str:
        """So that two models, or two prompts, are never pooled."""
        if self.instructions is None:
            return self.name
        return f"{self.name}+{hashlib.sha256(self.instructions.encode(errors='replace')).hexdigest()[:8]}"
