import bz2
import gzip
import io
import json
import lzma
import random
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadowlane.errors import ShadowlaneError
from shadowlane.importing import jsonl, table
from shadowlane.importing.jsonl import in_file, json_lines, read_lines, read_objects
from shadowlane.importing.packing import unpacked
from shadowlane.importing.table import read_table
from tests.importing import test_logs
from tests.importing.test_logs import line, log, stored
from tests.importing.test_traces import chat, request, span

load = test_logs.load


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


FORMS = {
    "jsonl.gz": lambda rows: b"".join(gzip.compress(as_lines([row])) for row in rows),
    "json": lambda rows: json.dumps(rows).encode(),
    "json.GZ": lambda rows: gzip.compress(json.dumps(rows, indent=2).replace("\n", "\r\n").encode("utf-8-sig")),
}


def record(id="1", **more):
    least = {"experiment": "e", "id": id, "input": {"question": f"Q{id}"}, "primary": {"name": "old", "output": "A"}}
    return least | {"request_id": id, "candidates": []} | more


def read(content):
    with in_file("f"), unpacked(io.BytesIO(content)) as stream:
        return [data for _, data in read_objects(json_lines(read_lines(stream)))]


@pytest.mark.parametrize("form", FORMS)
def test_every_command_reads_gzip_and_arrays(cli, load, form):
    def file(name, *rows):
        Path(f"{name}.{form}").write_bytes(FORMS[form](rows))
        return f"{name}.{form}"

    cli("import", file("records", record("1"), record("2")))
    load(file("old", line("3"), line("4")), file("new", line("4"), line("3")))
    load(file("old", *(request(span(1, chat("q"), trace=n)) for n in (1, 2))), format="otlp")
    cli("score", "--references", file("answers", {"user_input": "Q1", "reference": "R"}))
    said = cli("outcomes", file("results", *({"request_id": n, "outcome": "reopened"} for n in (1, 2)))).stderr
    assert "reopened: 2 yes" in said
    assert [[run.name for run in each.runs] for each in stored()] == [["old"]] * 2 + [["old", "new"]] * 2 + [
        ["old"]
    ] * 2
    assert stored()[0].reference == "R"


def test_gzip_is_known_by_its_content_even_from_a_slow_pipe():
    class Slow(io.RawIOBase):
        content = io.BytesIO(gzip.compress(b"text"))

        def readable(self):
            return True

        def readinto(self, buffer):
            return self.content.readinto(memoryview(buffer)[:1])

    with unpacked(io.BufferedReader(Slow())) as stream:
        assert stream.read() == b"text"


@pytest.mark.processes
def test_standard_input_may_be_gzipped():
    subprocess.run([sys.executable, "-m", "shadowlane", "import", "-"], input=FORMS["json.GZ"]([record()]), check=True)
    assert [each.id for each in stored()] == ["1"]


def test_a_cut_or_damaged_gzip_file_is_called_that_and_nothing_is_stored(cli):
    rows = [record(str(n)) for n in range(300)]
    rng = random.Random(1)
    for whole in (gzip.compress(as_lines(rows), level) for level in (0, 9)):
        for at in [len(whole) - 1, len(whole) - 8, *rng.sample(range(10, len(whole) - 10), 30)]:
            with pytest.raises(ShadowlaneError, match="f is a gzip file that is cut short"):
                read(whole[:at])
            with pytest.raises(ShadowlaneError, match=r"f is a gzip file that is (damaged|cut short)"):
                read(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
    Path("cut.gz").write_bytes(gzip.compress(as_lines(rows))[:-4])
    assert "Nothing was imported" in cli("import", "cut.gz", status=2).stderr
    assert not Path("shadowlane.db").exists()


def test_the_limit_is_on_each_unpacked_line_or_item(monkeypatch):
    monkeypatch.setattr(jsonl, "MAX_LINE_BYTES", 1000)
    assert len(read(FORMS["json.GZ"]([{"a": "b" * 900}] * 50))) == 50
    two_lines = b'[{"a": "%b",\n"b": "%b"}]' % (b"a" * 900, b"b" * 900)
    for content in gzip.compress(b"x" * 10**6), FORMS["json.GZ"]([{"a": ["b"] * 1000}]), two_lines:
        with pytest.raises(ShadowlaneError, match="over the limit"):
            read(content)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "content",
    [
        b"question\n" + b"%b\n" % (b"q" * 600) * 2,
        b"question" + b"\n" * 11,
        json.dumps([{"question": "q"}] * 11).encode(),
    ],
    ids=["bytes", "lines", "items"],
)
def test_a_table_has_a_limit_on_its_whole_size(monkeypatch, pack, content):
    Path("answers").write_bytes(pack(content))
    read_table(Path("answers"), [("question",)])
    monkeypatch.setattr(table, "MAX_TABLE_BYTES", 1000)
    monkeypatch.setattr(table, "MAX_TABLE_LINES", 10)
    with pytest.raises(ShadowlaneError, match=r"answers is over the limit of .* 10 lines, unpacked\. Split it"):
        read_table(Path("answers"), [("question",)])


TEXT = st.text('a é"\\[]{},\n\u2028')
DATA = st.recursive(
    TEXT | st.integers(0, 9), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=6
)


@given(st.lists(st.dictionaries(TEXT, DATA, max_size=3), max_size=4), st.sampled_from([None, 0, 2]), st.data())
def test_an_array_gives_its_items_unless_it_is_cut(rows, indent, data):
    content = json.dumps(rows, indent=indent, ensure_ascii=False).encode()
    assert read(content) == rows
    with pytest.raises(ShadowlaneError):
        read(content[: data.draw(st.integers(1, len(content) - 1))])


@given(
    st.lists(st.dictionaries(TEXT, DATA, min_size=1, max_size=3), min_size=1, max_size=4), st.sampled_from(["", "\n"])
)
def test_pretty_printed_objects_are_read_one_after_another(rows, gap):
    content = gap.join(json.dumps(row, indent=1, ensure_ascii=False) for row in rows).encode()
    assert read(content) == rows
    for broken in content[:-1], content + b"}", content + b" x":
        with pytest.raises(ShadowlaneError):
            read(broken)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[{}, 5]", r"line 1 \(item 2 of the array\): it is not a JSON object"),
        (b'[\n{},\n\n{\n"a" 1}\n]', r"line 4 \(item 2 of the array\): it is not valid JSON .* of its line 2"),
        (b"[{} {}]", "not valid JSON"),
        (b"[{}}]", "not valid JSON"),
        (b"[{}]\n{}", "line 2: it has text after the end"),
        (b"[{}] x", "line 1: it has text after the end"),
        (b"[\n{},\n{", "line 3: the JSON array is never closed"),
    ],
)
def test_a_bad_array_is_refused_with_the_place(content, message):
    with pytest.raises(ShadowlaneError, match=message):
        read(content)


def zipped(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, "x")
    return content.getvalue()


@pytest.mark.parametrize(
    ("what", "content"),
    {
        "a spreadsheet": zipped("[Content_Types].xml"),
        "an Excel spreadsheet": bytes.fromhex("d0cf11e0a1b11ae1"),
        "a zip archive": zipped("log.jsonl"),
        "compressed with zstd": bytes.fromhex("28b52ffd0458090000782311 0483"),
        "compressed with xz": lzma.compress(b"{}"),
        "compressed with bzip2": bz2.compress(b"{}"),
        "a tar archive": gzip.compress(tarfile.TarInfo("log.jsonl").tobuf()),
    }.items(),
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_that_is_not_text_is_called_what_it_is(what, content):
    Path("answers.csv").write_bytes(content)
    with pytest.raises(ShadowlaneError, match=f"^answers.csv is {what}"):
        read_table(Path("answers.csv"), [("question",)])


@pytest.mark.parametrize(
    "table",
    ["[Export]\nUser Input,reference\nQ1,R", "question,ground_truth\nQ1,R", "user_input,question,reference\nQ2,Q1,R"],
)
def test_ragas_columns_count_where_the_usual_ones_are_missing(cli, table):
    cli("import", log("records.jsonl", record("1"), record("2")))
    Path("testset.csv.gz").write_bytes(gzip.compress(table.encode()))
    cli("score", "--references", "testset.csv.gz")
    assert [each.reference for each in stored()] == ["R", None]


def test_spaces_around_a_runs_name_make_no_other_comparison(cli, load):
    runs = [{"name": name, "version": version, "output": "B"} for name, version in [("new", "2"), (" new\xa0", "2 ")]]
    scores = {"kind": "scores", "experiment": "e", "id": "1"}
    scores["runs"] = [{"name": "new ", "version": "2", "judge": "j", "results": {"ok": 1}}]
    cli("import", log("records.jsonl", *(record(str(n), candidates=[run]) for n, run in enumerate(runs)), scores))
    [comparison] = json.loads(cli("report", "--format", "json").stdout)["comparisons"]
    assert comparison["pairs"] == 2
    load(log("old .jsonl", line("5")), log("b.jsonl", line("5")), more=["--name", " new "])
    assert [run.name for run in stored()[-1].runs] == ["old", "new"]
