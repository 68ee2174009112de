"""The table of reasons, held against the source and the manual."""

import ast
import re
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.capture.queue import MAX_REASONS
from shadowlane.ledger import LOSSES, REASONS
from shadowlane.llm.wire.allowed import REFUSED_FIELDS

SOURCE = Path(sl.__file__).parent
FOLDERS = "capture", "running", "remote", "proxy", "llm", "recording", "store"

# What takes a reason: by the name of the callable, and the argument's position.
EXCLUDING = {"ExcludedError": 0, "RefusedError": 0, "exclude": 0, "_object": 2, "_naming": 0}
LOSING = {"LostError": 0, "lose": 1, "_lose": 1, "Pause": 0, "_erase": 3, "withdraw": 2}
HOLDERS = {"reason", "excluded", "refusal", "lost", "result", "refused", "reasons", "_losses"}
RETURNING = {"reason_for", "_unfit", "_work", "request", "excuse"}


def name_of(node):
    if isinstance(node, ast.Subscript):
        return name_of(node.value)
    return getattr(node, "id", None) or getattr(node, "attr", None)


def texts(node):
    """The string constants that an expression can give."""
    match node:
        case ast.Constant(str(text)) if text:
            return {text}
        case ast.JoinedStr([ast.Constant(str(text)), *_]) if text.endswith(": "):
            return {text.removesuffix(": ")}
        case ast.IfExp():
            return texts(node.body) | texts(node.orelse)
        case ast.BoolOp(values=parts) | ast.Tuple(elts=parts) | ast.Dict(keys=parts):
            return set().union(*map(texts, parts))
        case ast.Call(func=ast.Attribute(attr="fromkeys"), args=[_, value]):
            return texts(value)
        case ast.Subscript():
            return texts(node.slice)
    return set()


def reasons_in(source, takers=EXCLUDING | LOSING, only_calls=False):
    found = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func, args, keywords):
                if (at := takers.get(name_of(func))) is not None and at < len(args):
                    found |= texts(args[at])
                found = found.union(*(texts(each.value) for each in keywords if each.arg in ("lost", "reason")))
                found |= texts(args[0]) if name_of(func) == "lost" else set()
            case _ if only_calls:
                pass
            case ast.Assign([target], value) | ast.AugAssign(target, _, value) | ast.AnnAssign(target, _, value):
                if any(name_of(each) in HOLDERS for each in getattr(target, "elts", [target])):
                    found |= texts(value) | texts(target)
            case ast.FunctionDef(name) if name in RETURNING:
                found = found.union(*(texts(each.value) for each in ast.walk(node) if isinstance(each, ast.Return)))
    return found


def in_the_source(**options):
    files = [SOURCE / "ledger.py", *(file for folder in FOLDERS for file in (SOURCE / folder).rglob("*.py"))]
    return set().union(*(reasons_in(file.read_text("utf-8"), **options) for file in files))


def test_the_table_has_the_reasons_that_the_source_can_give_and_no_other():
    """A reason that is given in a way which this test cannot see fails it too, as soon as it is in the table."""
    assert in_the_source() | set(REFUSED_FIELDS.values()) == {*REASONS, "other"}  # That one stands for the user's.


def test_each_reason_for_a_loss_says_where_it_counts():
    excluding = {"wrong_set_up", "candidate_paused"}
    assert in_the_source(takers=LOSING, only_calls=True) <= {*LOSSES, *excluding}


@pytest.mark.parametrize(
    "line",
    [
        'raise ExcludedError("new", "Advice.")',
        'queue.lose(job, "new" if late else reason)',
        'job.excluded = job.excluded or "new"',
        'self._losses["new"] += 1',
        'return Outcome(lost="new")',
    ],
)
def test_a_new_reason_is_noticed(line):
    assert reasons_in(line) == {"new"}


def test_the_manual_says_of_each_reason_what_the_table_does():
    page = (Path(__file__).parents[2] / "docs/reference/ledger.md").read_text("utf-8")
    evidence, counts, count = {}, set(), ""
    for row in page.partition("| Count |")[2].partition("\n\n")[0].splitlines()[2:]:
        first, names, kind = (cell.strip() for cell in row.split("|")[1:4])
        count = first or count
        for name in re.findall(r"`(\w+)`", names):
            evidence.setdefault(name, set()).add(kind)
            counts |= {(name, each) for each in count.split(" or ") if each != "excluded"}
    assert evidence == {name: {"missing" if each.missing else "outside"} for name, each in REASONS.items()}
    assert counts == set(LOSSES.items())


def test_a_reason_of_ours_is_never_folded_into_other(make_shadow):
    shadow = make_shadow(eligible=lambda n: f"reason {n}" if isinstance(n, int) else None)
    list(map(shadow.wrap(lambda n: 0), [*range(MAX_REASONS + 2), object()]))
    assert (shadow.counts().excluded["other"], shadow.counts().excluded["unsnapshottable"]) == (2, 1)
