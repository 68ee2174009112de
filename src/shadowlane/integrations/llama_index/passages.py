"""Which of a run's retrieved passages reached the model."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple, TypeVar

from llama_index.core.schema import MetadataMode, NodeWithScore

T = TypeVar("T")


class Passage(NamedTuple):
    shown: str  # With the metadata that a model is shown.
    bare: str


def rereadable(items: Iterable[T]) -> Collection[T]:
    if not isinstance(items, Collection):
        raise TypeError("To read an iterator would leave it empty for the application.")
    return items


def passages(nodes: Iterable[NodeWithScore]) -> list[Passage]:
    """The nodes' texts, copied at once, because a post-processor may change a node in place."""
    inner = [each.node for each in rereadable(nodes)]
    return [Passage(node.get_content(MetadataMode.LLM), node.get_content(MetadataMode.NONE)) for node in inner]


class Passages:
    """One run's passages. Each waits until a synthesizer or a prompt takes it, or a post-processor drops it."""

    def __init__(self) -> None:
        self._waiting: Counter[Passage] | None = None
        self._given: dict[Passage, str] | None = None  # Each with its spaced text.
        self._sought: dict[Passage, str] = {}  # Those that wait and were never given, likewise.
        self.doubted = False  # A prompt went without the waiting ones, or a post-processor failed on them.

    def retrieved(self, found: list[Passage], instead_of: Iterable[Passage] = ()) -> None:
        waiting = self._waiting = (self._waiting or Counter()) - Counter(instead_of)
        waiting.update(found)
        given = self._given or {}
        self._sought = {each: self._sought.get(each) or _spaced(each.bare) for each in waiting if each not in given}

    def synthesized(self, taken: list[Passage]) -> None:
        given = self._given = self._given or {}
        for each in taken:
            given[each] = self._sought.pop(each, "") or _spaced(each.bare)

    def prompted(self, prompt: str) -> None:
        if self._sought:
            prompt, given, self.doubted = _spaced(prompt), self._given or {}, True
            found = [(at, text, each) for each, text in self._sought.items() if text and (at := prompt.find(text)) >= 0]
            found.sort(key=lambda hit: hit[0])
            if taken := [each for _, text, each in found if not any(text in old for old in given.values())]:
                self.synthesized(taken)

    def unknown(self) -> bool:
        return self.doubted and self._given is None

    def contexts(self, recorded: set[str]) -> list[str] | None:
        """The taken passages that are not `recorded` yet. If nothing was seen to take any, the application did."""
        found = self._waiting if self._given is None else self._given
        if found is None:
            return None
        return list(dict.fromkeys(each.shown for each in found if each.shown and recorded.isdisjoint(each)))


def _spaced(text: str) -> str:
    return " ".join(text.split())
