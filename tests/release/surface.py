"""The public surface as text. `python -m tests.release.surface` records it in surface.txt.

Each line is `subject: item, item`. A `#2` marks a position. Annotations are left out: they vary with Python.
"""

import ast
import dataclasses
import inspect
import re
import tomllib
from pathlib import Path
from typing import get_type_hints

import msgspec
import typer
from msgspec import inspect as kinds

import shadowlane as sl
from shadowlane import cli, config, ledger
from shadowlane.actions.traits import TRAITS
from shadowlane.capture.queue import Failure
from shadowlane.capture.remote_job import RemoteJob
from shadowlane.diffing import diff
from shadowlane.feedback.outcomes import Attached
from shadowlane.gate.bounds import requirable
from shadowlane.gate.decision_file import DecisionFile
from shadowlane.gate.gate import Gate
from shadowlane.importing import lines
from shadowlane.proxy import metrics, mirror, server
from shadowlane.proxy.run_counts import RunCounts
from shadowlane.report.schema import Report
from shadowlane.report.status import ExperimentStatus
from shadowlane.scoring import custom
from shadowlane.store import annotations, process, schema, summary
from shadowlane.web.list_query import ListQuery
from shadowlane.web.server import application

RECORDED = Path(__file__).with_name("surface.txt")
ROOT = Path(__file__).parents[2]
SOURCE = Path(sl.__file__).parent
PROTOCOLS = ("__call__", "__enter__", "__exit__", "__aenter__", "__aexit__")
DATA = {
    "record": sl.Record,
    "scores line": lines.ScoresLine,
    "ledger line": lines.LedgerLine,
    "label line": lines.LabelLine,
    "clearance line": lines.ClearanceLine,
    "outcomes line": lines.OutcomesLine,
    "regression line": lines.Case,
    "report": Report,
    "gate": Gate,
    "status": ExperimentStatus,
    "decision file": DecisionFile,
    "Shadow.counts()": ledger.Ledger,
    "Shadow.failures()": Failure,
    "add_outcomes()": Attached,
    "a scorer's case": custom.Case,
    "ui filter": ListQuery,
    "stored outline": summary.RecordSummary,
    "stored process": process.Process,
    "stored outcomes": annotations.Outcomes,
    "stored job": RemoteJob,
}


def parameters(function):
    found = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(found, 1):
        default = "" if each.default is each.empty else f"={each.default!r}"
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        name = "(positional)" if each.kind is each.POSITIONAL_ONLY else each.name
        yield f"{stars}{name}{default}" + (f" #{position}" if each.kind <= each.POSITIONAL_OR_KEYWORD else "")


def called(name, function):
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    return f"{name}()", ["(async)" if is_async else "(sync)", *parameters(function)]


def python():
    yield "shadowlane", sl.__all__
    for name in sl.__all__:
        if not isinstance(value := getattr(sl, name), type):
            yield called(name, value)
        elif issubclass(value, BaseException):
            yield f"{name} is a", [each.__name__ for each in value.__mro__[1:-1] if each.__name__[0] != "_"]
            yield name, [each for each in vars(value) if each[0] != "_"]
        else:
            if value is not sl.Toolbox and not issubclass(value, msgspec.Struct):  # Only a Shadow makes a Toolbox.
                yield called(name, value)
            fields = [each.name for each in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
            own = vars(value()) if value is sl.MemoryStore else []
            names = {*(each for base in value.__mro__[:-1] for each in vars(base)), *fields, *own}
            yield name, (public := sorted(each for each in names if each[0] != "_" or each in PROTOCOLS))
            for each in public:
                if each[0] != "_" and inspect.isfunction(method := getattr(value, each, None)):
                    yield called(f"{name}.{each}", method)


def integrations():
    """From their source, so that no framework has to be installed."""
    for path in sorted([*SOURCE.glob("integrations/[!_]*.py"), *SOURCE.glob("integrations/*/__init__.py")]):
        module = path.parent.name if path.stem == "__init__" else path.stem
        [listed] = re.findall(r"^__all__ = (\[.*?\])", path.read_text("utf-8"), re.MULTILINE | re.DOTALL)
        yield module, (names := ast.literal_eval(listed))
        yield from (called(f"{module}.{name}", without_body(path, name)) for name in names)


def without_body(path, name):
    for node in ast.parse(path.read_text("utf-8")).body:
        if isinstance(node, ast.ImportFrom) and name in [each.name for each in node.names]:
            return without_body(SOURCE.parent / f"{node.module.replace('.', '/')}.py", name)
        if getattr(node, "name", None) == name:
            node.body, node.decorator_list = [ast.Pass()], []
            exec(f"from __future__ import annotations\n{ast.unparse(node)}", scope := {})
            return scope[name]
    raise LookupError(f"{path} has no function {name}")


def commands():
    for name, command in typer.main.get_command(cli.app).commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each not in arguments]
        positions = [f"{each.name.upper()}{' required' * each.required} #{n}" for n, each in enumerate(arguments, 1)]
        yield f"shadowlane {name}", ["(the command)", *positions, *map(flag, options)]
        hints = get_type_hints(inspect.unwrap(command.callback))
        for each in options:
            yield from keys(f"shadowlane {name} {each.opts[0]}", kinds.type_info(hints[each.name]), {})


def flag(option):
    default = "" if option.default is None or option.is_flag else f"={option.default}"
    return f"{option.opts[0]}{default}{' required' * option.required}{' repeatable' * option.multiple}"


def keys(at, kind, seen):
    """A type that has come up before is named by that place."""
    if isinstance(kind, kinds.StructType):
        if (first := seen.setdefault(kind.cls, at)) != at:
            yield f"{at} is like", [first]
            return
        names = [each.encode_name + f" #{n}" * kind.array_like for n, each in enumerate(kind.fields, 1)]
        yield at, [f"{kind.tag_field}={kind.tag}"] * bool(kind.tag) + names
        for each in kind.fields:
            yield from keys(f"{at}.{each.encode_name}", each.type, seen)
    elif isinstance(kind, kinds.UnionType):
        for each in kind.types:
            yield from keys(at, each, seen)
    elif isinstance(kind, kinds.ListType):
        yield from keys(f"{at}[]", kind.item_type, seen)
    elif isinstance(kind, kinds.DictType):
        yield from keys(f"{at}.NAME", kind.value_type, seen)
    elif isinstance(kind, kinds.LiteralType):
        yield f"{at} is", sorted(kind.values)
    elif isinstance(kind, kinds.EnumType):
        yield f"{at} is", [each.value for each in kind.cls]


def data():
    seen = {}
    for name, kind in DATA.items():
        yield from keys(name, kinds.type_info(kind), seen)


def names():
    source = "".join(path.read_text("utf-8") for path in SOURCE.rglob("*.py"))
    yield "environment", sorted(set(re.findall(r"\b(?:SHADOWLANE|OPENAI)_[A-Z_]+\b", source)))
    yield "gate", requirable(ledger.Ledger(), config.Config(), [])
    yield "report --by", TRAITS
    yield "losses", [f"{reason} ({kind})" for reason, kind in sorted(ledger.LOSSES.items())]
    yield "extras", tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    yield "diff reasons", [f"{reason} ({risk_class})" for reason, (risk_class, _) in diff.REASONS.items()]
    yield "opentelemetry", [f"shadowlane.{key}" for key in (*ledger.TOTALS, "excluded", "lost_runs")]
    # These have no list in the source, so the manual's are held against it.
    for subject, page, heading in [("ledger reasons", "ledger", "Count"), ("unscored reasons", "scoring", "Reason")]:
        table = (
            (ROOT / "docs/reference" / f"{page}.md")
            .read_text("utf-8")
            .partition(f"| {heading} |")[2]
            .partition("\n\n")[0]
        )
        listed = re.findall(r"`(\w+)`", " ".join(row.rsplit("|", 2)[0] for row in table.splitlines()))
        yield subject, sorted({each for each in listed if f'"{each}"' in source})
    yield "gate, by the data", re.findall(r'\{f"(agreement\S+|\S+pass\^\S+)": partial', source)
    yield "pairs.csv", re.findall(r'"([^"]+)"', re.search(r'(?s)def as_csv.*?""".*?"""(.*?)rows =', source)[1])


def routes():
    class NoPages:
        def __getattr__(self, name):
            return None

    found = application(NoPages(), None).router.routes()
    yield "ui", [f"{each.method} {each.resource.canonical}" for each in found if each.method != "HEAD"]
    yield "proxy", [server.HEALTH, server.METRICS, f"header {mirror.TAG_PREFIX}*"]
    yield "prometheus", [each.name for each in metrics.ProxyMetrics("", ledger.Ledger(), 0, RunCounts([])).collect()]


def tables():
    for name, table in schema.metadata.tables.items():
        yield name, table.columns.keys()


def text():
    sections = {
        "Python": python(),
        "Integrations": integrations(),
        "Command line": commands(),
        "Config file": keys("config", kinds.type_info(config.Config), {}),
        "Names": names(),
        "Routes": routes(),
        "JSON and its typed objects": data(),
        "Tables": tables(),
    }
    written = []
    for title, section in sections.items():
        found = [(subject, ", ".join(items)) for subject, items in section]
        written += [f"# {title}", *(f"{subject}: {items}" for subject, items in found if items), ""]
    return "\n".join(written)


def promises(text):
    pairs = (line.split(": ", 1) for line in text.splitlines() if line and line[0] != "#")
    return {f"{subject}: {item}" for subject, items in pairs for item in items.split(", ")}


if __name__ == "__main__":
    RECORDED.write_text(text(), "utf-8")
