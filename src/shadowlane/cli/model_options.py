"""The options that describe a model candidate, which `proxy`, `worker` and `rerun` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from shadowlane import checks
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError

if TYPE_CHECKING:
    from shadowlane.running.model_candidate import Model
    from shadowlane.running.spec import RecordSpec

ModelName = Annotated[
    str | None, typer.Option(metavar="NAME", help="The model to try. Default: each request's own model.")
]
Instructions = Annotated[Path | None, typer.Option(metavar="FILE", help="Text that replaces the system prompt.")]
Url = Annotated[str | None, typer.Option(metavar="URL", help="The candidate's server. Default: the upstream.")]
OwnKey = Annotated[
    str | None, typer.Option(metavar="VAR", help="The variable with the candidate's key. Default: none is sent.")
]
Control = Annotated[bool, typer.Option("--control", help="Also ask the primary's own model again.")]
DailyBudget = Annotated[
    float | None, typer.Option(metavar="USD", help="The most that candidates spend in a day (UTC).")
]
Name = Annotated[str, typer.Option(metavar="NAME", help="The experiment's name.")]
Timeout = Annotated[float, typer.Option(metavar="SECONDS", help="The time after which a candidate's run has failed.")]


class ModelOptions(NamedTuple):
    model: str | None
    instructions: Path | None
    url: str | None
    key_env: str | None
    control: bool
    timeout: float

    def target(self) -> "Model":
        from shadowlane.running.model_candidate import PRIMARYS_MODEL, Model

        return Model(
            PRIMARYS_MODEL if self.model is None else self.model,
            base_url=self.url,
            api_key_env=self.key_env,
            instructions=None if self.instructions is None else _text(self.instructions),
        )

    def spec(self, experiment: str, daily_budget_usd: float | None, config: Config, *, remote: bool) -> "RecordSpec":
        """Raises ValueError for a bad option."""
        from shadowlane.actions.rules import Rules
        from shadowlane.capture.budget import check_budget
        from shadowlane.running.backends.local import local_backend
        from shadowlane.running.backends.remote import RemoteBackend
        from shadowlane.running.candidate import Candidate
        from shadowlane.running.model_candidate import PRIMARYS_MODEL, Model
        from shadowlane.running.spec import RecordSpec

        if self.model is None and self.instructions is None and self.url is None:
            raise ValueError("Say what to try: --candidate-model, --candidate-instructions or --candidate-url.")
        checks.label("--experiment", experiment)
        candidates = [Candidate(self.target(), timeout=self.timeout)]
        if self.control:
            # A worker has no caller's key, and its own may go only to the server that it is for.
            same = Model(PRIMARYS_MODEL, api_key_env=self.key_env if remote and self.url is None else None)
            candidates.append(Candidate(same, name="control", control=True, timeout=self.timeout))
        check_budget("--daily-budget-usd", daily_budget_usd, candidates, config.prices)
        Rules(config.tools)  # A policy that cannot be imported is refused now, and not on every record.
        backends, redact = list(map(RemoteBackend if remote else local_backend, candidates)), config.redactor()
        return RecordSpec(experiment, backends, config.prices, "steps", proxied=True, rules=config.tools, redact=redact)


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise ShadowlaneError(f"--candidate-instructions takes a file. Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise ShadowlaneError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
