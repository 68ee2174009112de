"""For type checkers. They cannot take a keyword out of a signature, so agents are known by their usual shapes."""

from typing import Any, Protocol, TypeAlias, TypeVar

from shadowlane.actions.toolbox import Toolbox

R_co = TypeVar("R_co", covariant=True)


class _TakesOne(Protocol[R_co]):
    def __call__(self, a: Any, /, *, tools: Toolbox) -> R_co: ...


class _TakesTwo(Protocol[R_co]):
    def __call__(self, a: Any, b: Any, /, *, tools: Toolbox) -> R_co: ...


class _TakesThree(Protocol[R_co]):
    def __call__(self, a: Any, b: Any, c: Any, /, *, tools: Toolbox) -> R_co: ...


Agent: TypeAlias = _TakesOne[R_co] | _TakesTwo[R_co] | _TakesThree[R_co]
