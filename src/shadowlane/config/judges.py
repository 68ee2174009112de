"""The config file's `[score]` and `[judges.NAME]`."""

import math
import re
from collections.abc import Mapping
from typing import Literal

from shadowlane.record import Frozen

PREFERENCE = "preference"
MOST_CONCURRENCY = 256
MOST_RUBRIC_CHARS = 10_000

SHIPPED_RUBRICS = {
    "grounded": (
        "The answer claims nothing that the tool results do not show. Whatever it says was done, such as a refund, a "
        "booking or a message sent, has a tool call whose result shows that it succeeded, with the same amounts, dates "
        "and names. Whatever it says about an account, an order or another record is in a tool result, a context or "
        "the conversation. A call that failed or has no result shows nothing. A question, an offer, a plan and a "
        "courtesy are no claims, and an answer without a claim meets this rubric."
    ),
}

# What the report and the gate call their own figures. They are declared in higher layers, and a test compares the two.
_TAKEN = {
    *(PREFERENCE, "faithfulness", "answer_relevance", "context_precision", "context_recall"),
    *("latency_ms", "cost_usd", "input_tokens", "output_tokens", "coverage", "agreement", "fields", "outcome"),
}


class Rubric(Frozen, frozen=True):
    """A criterion in plain words. Without a `rubric`, the table's name is that of a shipped one."""

    rubric: str | None = None
    pairwise: bool = False

    def __post_init__(self) -> None:
        if self.rubric is not None and not 0 < len(self.rubric.strip()) <= MOST_RUBRIC_CHARS:
            raise ValueError(f"rubric must say what a good answer is like, in up to {MOST_RUBRIC_CHARS:,} characters")


class Score(Frozen, frozen=True):
    """The defaults for `score`. Each is named as its option is."""

    judge: str = "lexical"
    judge_url: str | None = None
    judge_api: Literal["chat", "responses", "anthropic"] | None = None
    embedding_model: str | None = None
    concurrency: int = 4
    scorers: list[str] = []
    pairwise: bool = False
    limit: int | None = None
    budget_usd: float | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.concurrency <= MOST_CONCURRENCY:
            raise ValueError(f"concurrency must be from 1 to {MOST_CONCURRENCY}, got {self.concurrency}")
        if self.limit is not None and self.limit < 1:
            raise ValueError(f"limit must be 1 or more records, got {self.limit}")
        if self.budget_usd is not None and not 0 < self.budget_usd < math.inf:
            raise ValueError(f"the budget must be a finite amount of USD above 0, got {self.budget_usd}")


def check_rubrics(rubrics: Mapping[str, Rubric]) -> None:
    """Raises ValueError. A name becomes a metric, which a gate's requirement has to be able to name."""
    for name, each in rubrics.items():
        if not re.fullmatch(r"\w[\w-]{0,63}", name):
            raise ValueError(f"the judge {name[:80]!r} needs a name of up to 64 letters, digits, '_' and '-'")
        if name.lower() in _TAKEN:
            raise ValueError(f"[judges.{name}] would replace the built-in {name.lower()!r}. Call it my_{name}")
        if name.lower().endswith("_rate"):
            raise ValueError(f"[judges.{name}] ends in _rate, as the built-in rates do. Call it {name[:-5] or 'mine'}")
        if each.rubric is None and name not in SHIPPED_RUBRICS:
            raise ValueError(
                f'[judges.{name}] needs rubric = "...", which says what a good answer is like. '
                f"Only these have a text of their own: {', '.join(SHIPPED_RUBRICS)}"
            )
