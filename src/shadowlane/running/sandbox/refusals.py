"""What a sandbox refused a candidate, and the `Sandbox(...)` that would allow the reads among it."""

import json
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from shadowlane.llm.providers import KEY_VARIABLES
from shadowlane.running.sandbox_options import Sandbox

MOST_REFUSALS = 100

Text = Annotated[str, msgspec.Meta(max_length=1000)]
Kind = Literal["file", "variable", "host", "request", "effect", "state", "program"]

_IN_ONE_LINE = 5
_VERBS: dict[Kind, str] = {
    "file": "read {}",
    "variable": "read the variable {}",
    "host": "connect to {}",
    "request": "send {} a request that may write",
    "effect": "{}",
    "state": "see what the service has put into {} since its import",
    "program": "{}",
}


class Refusal(msgspec.Struct, frozen=True):
    """One thing that the candidate asked for in vain, or a program, of which the refusals cannot be seen.

    It comes from the child, so it is only ever shown.
    """

    kind: Kind
    name: Text  # A path, a variable, a `host:port`, words for an effect, a `module:name`, or a program.
    place: Text = ""  # The file and line of the candidate's own code that led to it.
    code: Text = ""  # That line.
    direct: bool = False  # The candidate's own code asked, and not a library on its behalf.

    def __str__(self) -> str:
        name = _short(self.name) if self.kind == "file" else self.name
        return printable(_VERBS[self.kind].format(name) + (f" (at {_short(self.place)})" if self.place else ""))


def distinct(refusals: Iterable[Refusal]) -> list[Refusal]:
    found: dict[tuple[str, str], Refusal] = {}
    for each in refusals:
        if not ((known := found.get((each.kind, each.name))) and known.place and known.direct >= each.direct):
            found[each.kind, each.name] = each
    return list(found.values())[:MOST_REFUSALS]


def lacked(refusals: Iterable[Refusal], service_variables: Collection[str]) -> set[str]:
    """What the candidate has in the service and may not have in its sandbox, as a run's `effects.lacked`.

    It is stored unredacted. So it has only names that the service knows, and no path, which may be from a request.
    """
    found = set()
    for each in refusals:
        if each.kind == "state" or (each.direct and each.kind == "variable" and each.name in service_variables):
            found.add(f"{each.kind}:{printable(each.name)}")
        elif each.kind in ("file", "program"):
            found.add(each.kind)
    return found


def allowing(sandbox: Sandbox, refusals: list[Refusal]) -> Sandbox:
    """The sandbox with what the refused reads need. It has no provider's key, and nothing that was also written to."""
    written = {each.name.removeprefix("write ") for each in refusals if each.kind in ("request", "effect")}
    for each in refusals:
        option = {"file": "read", "variable": "env", "host": "hosts"}.get(each.kind)
        if option and each.name not in written and each.name not in KEY_VARIABLES:
            listed = list(map(str, getattr(sandbox, option)))
            try:
                sandbox = replace(sandbox, **{option: list(dict.fromkeys([*listed, each.name]))})  # type: ignore[arg-type]
            except ValueError:
                continue
    return sandbox


def options_of(sandbox: Sandbox) -> dict[str, str]:
    """Each list that is not empty, in a form that is both Python and TOML."""
    lists = {"env": sandbox.env, "hosts": sandbox.hosts, "read": [_short(str(path)) for path in sandbox.read]}
    found = {name: json.dumps(list(values), ensure_ascii=False) for name, values in lists.items() if values}
    return found | ({} if sandbox.memory_mb == Sandbox.memory_mb else {"memory_mb": str(sandbox.memory_mb)})


def as_code(sandbox: Sandbox) -> str:
    options = ", ".join(f"{name}={value}" for name, value in options_of(sandbox).items())
    return printable(f"sl.Candidate(..., sandbox=sl.Sandbox({options}))")


def without_programs(refusals: Iterable[Refusal]) -> list[Refusal]:
    return [each for each in refusals if each.kind != "program"]


def cautions(refusals: list[Refusal]) -> list[str]:
    kinds, keys = {each.kind for each in refusals}, [each.name for each in refusals if each.name in KEY_VARIABLES]
    notes = {
        "host": "List a host only if the candidate's credentials cannot write there.",
        "request": "If such a request only reads, add its host to `hosts` yourself.",
        "effect": "No option allows a write. Make it a tool, or leave it out of the candidate.",
        "state": "A child imports the module afresh and runs no start-up hook, so load such data on first use.",
        "program": f"It starts {_in_one_line([each for each in refusals if each.kind == 'program'])}. The sandbox "
        "confines a program, but cannot see what it attempts or is refused. If it may act, make it a tool.",
    }
    found = [note for kind, note in notes.items() if kind in kinds]
    return found + [f"Set {key} in the service's environment, and the relay uses it for the candidate." for key in keys]


def advice(sandbox: Sandbox, refusals: list[Refusal]) -> str:
    """One line, for the log and for a failed run's message."""
    shown, needed = _in_one_line(without_programs(refusals)), allowing(sandbox, refusals)
    refused = [f"The sandbox did not let it {shown}."] if shown else []
    allow = [] if needed == sandbox else [f"To allow the reads, use {as_code(needed)}."]
    return " ".join([*refused, *allow, *cautions(refusals)])


def printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def _in_one_line(refusals: list[Refusal]) -> str:
    return "; ".join(map(str, refusals[:_IN_ONE_LINE])) + ("; and more" if len(refusals) > _IN_ONE_LINE else "")


def _short(path: str) -> str:
    full = Path(path)
    return str(full.relative_to(Path.cwd())) if full.is_relative_to(Path.cwd()) else path
