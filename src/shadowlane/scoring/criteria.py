"""What a model judge is asked, and how its name records that, so that scores by other rules can be told apart."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from shadowlane.config import Config
from shadowlane.config.judges import PREFERENCE, SHIPPED_RUBRICS
from shadowlane.record import fingerprint
from shadowlane.store.scores import PAIRWISE

_EACH_RUN = "rubric/"
_NAME = re.compile(rf"(?:{PAIRWISE}|{_EACH_RUN})\d+:.*@[^@+]*(?:\+(?P<metric>[\w-]+)#(?P<rules>[0-9a-f]{{8}}))?")


class Criterion(NamedTuple):
    ignore: Sequence[str]  # Paths of the output that the judge does not see.
    metric: str = PREFERENCE
    rubric: str | None = None  # Without one, the question is which run is better.
    pairwise: bool = True

    def judge_name(self, version: object, model: str) -> str:
        rules = f"+{self.metric}#{self._rules}" if self._rules else ""
        return f"{PAIRWISE if self.pairwise else _EACH_RUN}{version}:{model}{rules}"

    def replaces(self, judge: str) -> bool:
        """Whether that judge scored the same metric by other rules, with whichever model."""
        other = _NAME.fullmatch(judge)
        return other is not None and (other["metric"] or PREFERENCE) == self.metric and other["rules"] != self._rules

    @property
    def _rules(self) -> str | None:
        rules = [self.rubric, self.pairwise, sorted(set(self.ignore))]
        return fingerprint(rules)[:8] if self.rubric or self.ignore else None


def rubrics_of(config: Config) -> list[Criterion]:
    return [
        Criterion(config.output.ignore, name, " ".join((each.rubric or SHIPPED_RUBRICS[name]).split()), each.pairwise)
        for name, each in config.judges.items()
    ]
