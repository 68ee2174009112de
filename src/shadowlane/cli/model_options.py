"""The options that describe a model candidate, which `proxy`, `worker` and `rerun` share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self, cast

import typer

from shadowlane import checks
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError
from shadowlane.record import Api

if TYPE_CHECKING:
    from shadowlane.running.model_candidate import Model
    from shadowlane.running.spec import RecordSpec

ModelName = Annotated[
    str | None, typer.Option(metavar="NAME", help="The model to try. Default: the one that each request names.")
]
Instructions = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A system prompt to try, in place of each request's own.")
]
Url = Annotated[
    str | None, typer.Option(metavar="URL", help="The candidate's server. Default: the proxy's --upstream.")
]
OwnKey = Annotated[
    str | None,
    typer.Option(metavar="VAR", help="The environment variable with the candidate's API key. Default: no key is sent."),
]
ApiName = Annotated[
    str | None,
    typer.Option(
        metavar="API",
        help="The API of the candidate's server: chat, responses or anthropic. "
        "Default: the one that its URL shows, or else the primary's.",
    ),
]
Params = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=JSON",
        help="Set a field in the candidate's requests, as in temperature=0.2. The value null removes it. Repeatable.",
    ),
]
Control = Annotated[
    bool, typer.Option("--control", help="Also ask the primary's model again, to see how much it differs from itself.")
]
DailyBudget = Annotated[
    float | None, typer.Option(metavar="USD", help="The most that candidates may spend in a day (UTC).")
]
Name = Annotated[str, typer.Option(metavar="NAME", help="The name of the experiment that gets the records.")]


class ModelOptions(NamedTuple):
    candidate_model: str | None
    candidate_instructions: Path | None
    candidate_url: str | None
    candidate_api: str | None
    candidate_param: list[str] | None
    candidate_key_env: str | None
    control: bool
    timeout: float

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """From all the arguments of a command, which has a parameter for each field."""
        return cls._make(arguments[name] for name in cls._fields)

    @property
    def differs(self) -> bool:
        """Whether they describe a candidate that is not the primary again."""
        changes = self.candidate_model, self.candidate_instructions, self.candidate_url, self.candidate_api
        return bool(self.candidate_param) or any(each is not None for each in changes)

    def target(self) -> "Model":
        from shadowlane.running.model_candidate import PRIMARYS_MODEL, Model

        return Model(
            PRIMARYS_MODEL if self.candidate_model is None else self.candidate_model,
            base_url=self.candidate_url,
            api_key_env=self.candidate_key_env,
            instructions=None if self.candidate_instructions is None else _text(self.candidate_instructions),
            api=cast(Api | None, self.candidate_api),  # `Model` checks it.
            params=dict(map(_param, self.candidate_param)) if self.candidate_param else None,
        )

    def spec(self, experiment: str, daily_budget_usd: float | None, config: Config, *, remote: bool) -> "RecordSpec":
        """Raises ValueError for a bad option."""
        from shadowlane.actions.rules import Rules
        from shadowlane.capture.budget import check_budget
        from shadowlane.llm.wire.params import for_control
        from shadowlane.running.backends.local import local_backend
        from shadowlane.running.backends.remote import RemoteBackend
        from shadowlane.running.candidate import Candidate
        from shadowlane.running.model_candidate import PRIMARYS_MODEL, Model
        from shadowlane.running.spec import RecordSpec

        if not self.differs:
            raise ValueError("Say what to try: --candidate-model, or another of the --candidate-* options.")
        checks.label("--experiment", experiment)
        candidates = [Candidate(target := self.target(), timeout=self.timeout)]
        if self.control:
            # A worker has no caller's key, and its own may go only to the server that it is for.
            key_env = self.candidate_key_env if remote and self.candidate_url is None else None
            same = Model(PRIMARYS_MODEL, api_key_env=key_env, params=for_control(target.params or {}))
            candidates.append(Candidate(same, name="control", control=True, timeout=self.timeout))
        check_budget("--daily-budget-usd", daily_budget_usd, candidates, config.prices)
        Rules(config.tools)  # A policy that cannot be imported is refused now, and not on every record.
        backends, redact = list(map(RemoteBackend if remote else local_backend, candidates)), config.redactor()
        return RecordSpec(experiment, backends, config.prices, "steps", proxied=True, rules=config.tools, redact=redact)


def _param(given: str) -> tuple[str, Any]:
    """A shell takes the quotes off a word, so a plain word is text. Python's own words are not, as None is no text."""
    name, equals, text = (each.strip() for each in given.partition("="))
    if not (name and equals):
        raise ValueError("--candidate-param takes KEY=JSON, as in temperature=0.2, or temperature=null to remove it.")
    try:
        return name, ... if text == "..." else json.loads(text)
    except (ValueError, RecursionError):
        if text[:1].isalpha() and text not in _NOT_JSON and not set(text) & set("{[\"'"):
            return name, text
        advice = (
            f"Write {_NOT_JSON[text]}." if text in _NOT_JSON else "Put it in single quotes, with double ones inside."
        )
        raise ValueError(f"The value of --candidate-param {name} is not JSON. {advice}") from None


_NOT_JSON = {"None": "null", "": "null to remove the field", "True": "true", "False": "false"}


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise ShadowlaneError(f"--candidate-instructions takes a file. Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise ShadowlaneError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
