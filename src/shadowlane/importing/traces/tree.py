"""The spans of one trace, each with its parent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from shadowlane.importing.traces.activity import Activity, Kind


@dataclass(eq=False)
class Node:
    """A span in the tree of its trace."""

    span: Activity
    above: "Node | None" = None

    def within(self) -> Iterator["Node"]:
        node = self
        while node.above:
            yield (node := node.above)

    def inside(self, *kinds: Kind) -> bool:
        return any(node.span.kind in kinds for node in self.within())


def tree(spans: Sequence[Activity]) -> list[Node]:
    nodes = {span.id: Node(span) for span in sorted(spans, key=in_order)}
    for node in nodes.values():
        above = nodes.get(node.span.parent or "")
        if above and (above is node or node in above.within()):
            raise ValueError(f"the span {node.span.id} is its own ancestor. Check its parentSpanId")
        node.above = above
    return list(nodes.values())


def in_order(span: Activity) -> tuple[int, int, str]:
    return span.start, -span.end, span.id
