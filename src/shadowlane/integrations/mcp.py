"""An MCP server's tools as `Tools`. The primary calls the server, and a candidate gets descriptors."""

from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from shadowlane.actions.toolbox import refuse_in_candidate
from shadowlane.actions.tools import Tools
from shadowlane.errors import ShadowlaneError, missing_extra
from shadowlane.record import Risk
from shadowlane.recording.log import OnceLog

try:
    from mcp import Client, ClientSession
    from mcp.types import PaginatedRequestParams, Tool
except ImportError as error:
    raise missing_extra("The MCP integration", "mcp") from error

__all__ = ["connected"]

_MOST_PAGES = 1000


@asynccontextmanager
async def connected(
    tools: Tools,
    session: Client | ClientSession,
    *,
    read: Collection[str] | None = None,
    high_risk: Collection[str] = (),
    cosmetic: Mapping[str, Collection[str]] = {},
    unordered: Mapping[str, Collection[str]] = {},
    shadow: Mapping[str, Callable[..., Any]] = {},
    omit: Collection[str] = (),
    prefix: str = "",
) -> AsyncIterator[None]:
    """Add the server's tools to `tools`, and send the primary's calls through `session` until the block ends.

    A `Shadow` may have `tools` already. Every option but `prefix` names tools as the server does.

    Args:
        read: The tools that change nothing. Every other one is a write, whatever the server says of it.
        high_risk: The writes that have `risk="high"`.
        cosmetic: For a write, the parameters whose values do not make it another write.
        unordered: For a write, the list parameters whose order does not matter.
        shadow: For a read, the function that answers a candidate's calls which the primary did not make.
        omit: Tools that neither side gets.
        prefix: Goes before each tool's name, to keep two servers apart.
    """
    refuse_in_candidate("mcp.connected")
    if not isinstance(tools, Tools):
        raise TypeError(f"tools must be a shadowlane.Tools, got a {type(tools).__name__}.")
    if not isinstance(session, Client | ClientSession):
        raise TypeError(f"session must be an open mcp.Client or mcp.ClientSession, got a {type(session).__name__}.")
    by_tool: dict[str, Collection[str]] = {"cosmetic": cosmetic, "unordered": unordered, "shadow": shadow}
    for option, given in by_tool.items():
        if not isinstance(given, Mapping):
            raise TypeError(f"{option} must be a mapping with a tool's name as the key, got {given!r}.")
    listed = await _listed(session)
    named = {"read": read or (), "high_risk": high_risk, **by_tool, "omit": omit}
    _check(named, [tool.name for tool in listed])
    listed = [tool for tool in listed if tool.name not in omit]

    # Apart from `tools`, so that a tool which is refused leaves none of the others behind.
    staged, connection = Tools(), _Connection(session)
    staged._write_refusal = tools._write_refusal
    for tool in listed:
        name, call = tool.name, _Call(connection, tool.name)
        schema = {"name": prefix + name, "description": tool.description, "parameters": tool.input_schema}
        try:
            if name in (read or ()):
                staged.read(call, schema=schema, shadow=shadow.get(name))
            else:
                risk: Risk = "high" if name in high_risk else "low"
                staged.write(
                    call, schema=schema, risk=risk, cosmetic=cosmetic.get(name, ()), unordered=unordered.get(name, ())
                )
        except TypeError as error:
            raise TypeError(f"{error} To do without it, pass omit=[{name!r}].") from None
    _install(staged, tools)
    _compare_hints(listed, read)
    try:
        yield
    finally:
        connection.session = None  # The descriptors stay, for the candidates that are still queued.


@dataclass(eq=False)
class _Connection:
    """The session that one server's tools share. It is None once the `connected` block has ended."""

    session: Client | ClientSession | None


class _Call:
    """One of a server's tools, as a function."""

    def __init__(self, connection: _Connection, name: str) -> None:
        self.connection, self._name = connection, name

    async def __call__(self, /, **arguments: Any) -> dict[str, Any]:
        if self.connection.session is None:
            raise ConnectionError(f"{self._name} was not run: its MCP server is not connected.")
        result = await self.connection.session.call_tool(self._name, arguments)
        # Plain data is the same on both sides, also in a sandbox that never imports `mcp`.
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)


async def _listed(client: Client | ClientSession) -> list[Tool]:
    session = client.session if isinstance(client, Client) else client
    found: list[Tool] = []
    cursors: list[str | None] = [None]
    while len(cursors) <= _MOST_PAGES:
        page = await session.list_tools(params=PaginatedRequestParams(cursor=cursors[-1]))
        found += page.tools
        if page.next_cursor is None:
            return found
        if page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    raise ShadowlaneError(f"The MCP server's list of tools repeats a page, or has over {_MOST_PAGES} pages.")


def _check(named: Mapping[str, Collection[str]], offered: list[str]) -> None:
    for option, names in named.items():
        if isinstance(names, str) or not isinstance(names, Collection):
            raise TypeError(f"{option} must be a list of tool names, got {names!r}.")
        for name in names:
            if name not in offered:
                close = get_close_matches(str(name), offered, 1)
                advice = f"Did you mean {close[0]!r}?" if close else f"It has: {', '.join(offered) or 'none'}."
                raise ValueError(f"{option} names {name!r}, which is not one of the server's tools. {advice}")
            if option in ("high_risk", "cosmetic", "unordered") and name in named["read"]:
                raise ValueError(f"{option} is for writes, and {name!r} is in read=. Take it out of one of them.")
            if option == "shadow" and name not in named["read"]:
                raise ValueError(f"shadow is for reads, and {name!r} is a write. If it has no effect, add it to read=.")


def _install(staged: Tools, tools: Tools) -> None:
    """Add the tools in place, since every `Shadow` holds these dictionaries. They replace a closed connection's."""
    functions = {name: each.function for name, each in tools._real.items()}
    connections = {name: each.connection for name, each in functions.items() if isinstance(each, _Call)}
    again = sorted(staged._real.keys() & tools._real.keys())
    for name in again:
        # To take over an open one would send one user's calls through another's session.
        if name not in connections or connections[name].session is not None:
            raise ValueError(
                f"Two tools are named {name!r}. For a second server, pass prefix= or omit=. "
                "To connect to the same one again, leave the earlier `connected` block first."
            )
    replaced = {connections[name] for name in again}
    earlier = {name for name, connection in connections.items() if connection in replaced}
    for attribute in ("_real", "_shadows", "_descriptors"):
        held, new = getattr(tools, attribute), getattr(staged, attribute)
        held.update(new)
        for name in earlier - new.keys():
            held.pop(name, None)


def _compare_hints(listed: list[Tool], read: Collection[str] | None) -> None:
    hints = {tool.name: tool.annotations.read_only_hint for tool in listed if tool.annotations}
    if read is None and (marked := [name for name, hint in hints.items() if hint]):
        OnceLog().once(
            "Every tool of this MCP server counts as a write. It marks some as read-only, which nothing enforces. "
            f"Check them, and keep those that change nothing in read={marked!r}."
        )
    if doubted := [name for name in read or () if hints.get(name) is False]:
        OnceLog().once(
            f"read= has {doubted!r}, which the MCP server marks as not read-only. Take out any that has an effect."
        )
