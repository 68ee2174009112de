"""Which of a run's retrieved passages reached the model."""

from collections.abc import Iterable
from typing import NamedTuple

from llama_index.core.schema import MetadataMode, NodeWithScore


class Passage(NamedTuple):
    shown: str  # With the metadata that a model is shown.
    bare: str


def passages(nodes: Iterable[NodeWithScore]) -> list[Passage]:
    """Copied at once, because a post-processor may change a node in place."""
    return [
        Passage(each.node.get_content(MetadataMode.LLM), each.node.get_content(MetadataMode.NONE)) for each in nodes
    ]


class Passages:
    """A retrieved passage waits until a synthesizer or a prompt takes it, or a post-processor drops it."""

    def __init__(self) -> None:
        self._waiting: list[Passage] | None = None
        self._given: list[Passage] | None = None

    def retrieved(self, found: list[Passage], instead_of: Iterable[Passage] = ()) -> None:
        waiting = self._waiting = self._waiting or []
        for each in instead_of:
            if each in waiting:
                waiting.remove(each)
        waiting += found

    def synthesized(self, taken: list[Passage]) -> None:
        self._given = [*(self._given or ()), *taken]

    def prompted(self, prompt: str) -> None:
        if self._waiting:
            prompt, given = _spaced(prompt), [_spaced(each.bare) for each in self._given or ()]
            texts = [(_spaced(each.bare), each) for each in self._waiting]
            if taken := [each for text, each in texts if text in prompt and not any(text in old for old in given)]:
                self.synthesized(taken)

    def contexts(self, recorded: set[str]) -> list[str] | None:
        """Those that are not `recorded` yet. If nothing was seen to take any, the application's own code did."""
        found = self._waiting if self._given is None else self._given
        if found is None:
            return None
        return list(dict.fromkeys(each.shown for each in found if each.shown and recorded.isdisjoint(each)))


def _spaced(text: str) -> str:
    return " ".join(text.split())
