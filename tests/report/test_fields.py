"""Structured outputs in the report, the gate and the ui."""

import csv
import io
import json
import random
import re
from pathlib import Path

import msgspec
import pytest
import sqlalchemy as sa

import shadowlane as sl
from shadowlane.analysis import experiment
from shadowlane.config import Config, Output
from shadowlane.diffing.outputs import same
from shadowlane.record import Effects
from shadowlane.report.compare import build_report
from shadowlane.report.headline import headline
from shadowlane.store.schema import records
from shadowlane.store.sql import SqlStore
from tests.analysis.seeding import BOOM, STORE, primary, record, run, seed, steps, write
from tests.web.reading import listed, main, offered, pages_of, text

IGNORING = Config(output=Output(["trace_id"]))


def pair(before, after, **more):
    return record(primary(output=before), run(output=after, effects=Effects("imported")), **more)


def compared(*pairs):
    return sl.compare(seed(pair(*each) for each in pairs)).comparisons[0]


def rates(comparison):
    return {path: (each.n, each.rate) for path, each in comparison.fields.items()}


def gate(cli, *requirements, status):
    return cli("gate", *(word for each in requirements for word in ("--require", each)), status=status)


@pytest.mark.parametrize("kept", [None, 6, 7], ids=["current", "format 1", "format 2"])
def test_stored_records_are_compared_as_data_without_the_ignored_paths(sql, kept):
    sql.save(
        [
            pair("Yes.", "Yes."),
            pair("Yes.", "No."),
            pair({"a": 1, "trace_id": 1}, '```json\n{"trace_id": 2, "a": 1.0}\n```'),
            pair({"a": 1}, {"a": True}),
            pair(1, True),
        ]
    )
    for key, outline in sql.database.rows(sa.select(records.c.key, records.c.outline)):
        older = msgspec.json.encode(msgspec.json.decode(outline)[:kept])
        change = sa.update(records).where(records.c.key == key).values(outline=older)
        sql.database.write(lambda connection, change=change: connection.execute(change))
    report = build_report(sql, "support", IGNORING)
    assert report.comparisons[0].disagreements["changed_output_rate"].candidate == 3 / 5
    assert (rates(report.comparisons[0]), report.ignored, report.warnings) == ({"a": (2, 0.5)}, ["trace_id"], [])


def test_a_report_on_plain_text_of_several_words_reads_no_output(monkeypatch):
    monkeypatch.setattr(experiment, "outputs_at", lambda *_: pytest.fail("It read a body."))
    assert compared(("Yes, today.", "No, later."), (None, "```python\nx = {}\n```")).fields == {}


def test_a_record_that_is_erased_during_the_report_is_unknown(monkeypatch):
    real = experiment.outputs_at
    monkeypatch.setattr(experiment, "outputs_at", lambda sql, keys: real(sql, [key for key in keys if key != 1]))
    found = compared(({"a": 1}, {"a": True}), ({"a": 1}, {"a": 1}))
    assert (found.disagreements["changed_output_rate"].n, rates(found)) == (1, {"a": (1, 1)})


def test_each_path_has_its_agreement_and_prose_disagrees_on_all():
    whole = {"to": {"x.y": 1}, "items": [{"sku": "A", "n": 1}, {"sku": "B", "n": 2}]}
    other = whole | {"items": [{"sku": "A", "n": 1}, {"sku": "B", "n": 3}]}
    found = compared((whole, whole), (whole, other), (whole, "Sorry."), (whole, whole | {"items": whole["items"][:1]}))
    expected = {"items": 0.25, "items[].n": 0.25, "items[].sku": 0.5, "to": 0.75, 'to["x.y"]': 0.75}
    assert list(rates(found).items()) == [(path, (4, rate)) for path, rate in expected.items()]


def test_the_rates_are_those_of_a_plain_count():
    rng = random.Random(0)

    def output():
        data = {key: rng.choice([1, 1.0, True, None, [1], {"z": 1}]) for key in "abc" if rng.random() < 0.7}
        return rng.choice([data, json.dumps(data), "Prose."]), data

    def value(side, key):
        return "absent" if side[0] == "Prose." else [side[1].get(key, "absent")]

    sides = [(output(), output()) for _ in range(300)]
    found = compared(*((a[0], b[0]) for a, b in sides))
    changed = sum(not same(a[0], b[0]) for a, b in sides)
    assert found.disagreements["changed_output_rate"].candidate == pytest.approx(changed / 300)
    for key in "abc":
        values = [(value(a, key), value(b, key)) for a, b in sides]
        agreed = [same(*each) for each in values if any(side not in ("absent", ["absent"]) for side in each)]
        assert rates(found)[key] == (len(agreed), pytest.approx(sum(agreed) / len(agreed)))


def test_each_candidate_and_trial_has_its_own_figures():
    def candidates():
        trials = [run("a", output={"x": trial}, trial=trial) for trial in (0, 1)]
        return *trials, run("b", output={"x": 0, "y": 1}), run("c", output={"x": 5}, error=BOOM)

    a, b, c = sl.compare(seed(record(primary(output={"x": 0}), *candidates()) for _ in range(4))).comparisons
    assert (rates(a), rates(b), rates(c)) == ({"x": (4, 0.5)}, {"y": (4, 0), "x": (4, 1)}, {})
    assert [(each.candidate, each.runs) for each in a.fields["x"].confusion] == [("0", 4), ("1", 4)]


def test_keys_that_are_data_share_one_path_and_paths_are_bounded():
    def output(n, side):
        people = {f"Person {n}": {"age": side, "town": 1}, "boss@example.com": {"age": 1, "town": 1}}
        return {"people": people, "wide": {f"k{at}": at for at in range(400)}, "z": side}

    found = rates(compared(*((output(n, 0), output(n, n % 2)) for n in range(8))))
    assert len(found) <= 200
    assert (found["people.*"], found["z"], found["wide.*"]) == ((8, 0.5), (8, 0.5), (8, 1))
    assert not [path for path in found if "Person" in path or "@" in path]


def test_a_key_outside_the_sample_still_counts():
    pairs = [({"a": 1}, {"a": 1})] * 2000
    pairs[1] = {"a": 1}, {"a": 1, "rare": 1}
    assert rates(compared(*pairs)) == {"*": (1, 0), "a": (2000, 1)}


def test_only_a_field_with_few_values_that_recur_has_a_confusion_table():
    def output(n, kind):
        return {"kind": kind, "name": f"n{n}", "essay": "x" * 100, "nested": {"a": 1}}

    answers = ["a", "a", "b", 1, "1", "x" * 100]
    found = compared(*((output(n, "a"), output(n, each)) for n, each in enumerate(answers)), (output(6, "b"), "No."))
    assert [msgspec.structs.astuple(each) for each in found.fields["kind"].confusion] == [
        ('"a"', '"a"', 2),
        ('"a"', '"1"', 1),
        ('"a"', '"b"', 1),
        ('"a"', "(other)", 1),
        ('"a"', "1", 1),
        ('"b"', "(missing)", 1),
    ]
    assert [found.fields[path].confusion for path in ("name", "essay", "nested")] == [None] * 3


def test_keys_and_values_stay_text_and_no_text_leaves_them_out(cli):
    value, key = "<b>|@me\x1b[31m", "<i>Ann Lee</i>"
    pairs = [pair({"kind": "secret", key: 1, "ann": 1}, {"kind": value, key: 2}) for _ in range(3)]
    pairs += [pair({"kind": "secret"}, {"kind": "secret"}) for _ in range(3)]
    seed(each.replace(subject=each.id) for each in pairs)
    shown = {name: cli("report", "--format", name).stdout for name in ("text", "markdown", "html")}
    for printed in shown.values():
        assert ("secret" in printed, "Ann Lee" in printed, "\x1b" in printed) == (True, True, False)
    assert "\\<b\\>\\|@&#8288;me" in shown["markdown"]
    assert "&lt;b&gt;|@me" in shown["html"]
    bare = text(cli("report", "--format", "html", "--no-text").stdout.encode())
    assert "kind 6 50.0%" in bare
    assert "Left out: 2 fields" in bare
    assert not [each for each in ("secret", "@me", "Ann", " ann ") if each in bare]


def test_a_long_table_is_cut_in_the_text(cli):
    seed([pair(*[{f"k{at}": 1 for at in range(25)}] * 2)])
    short, whole = cli("report").stdout, cli("report", "--all").stdout
    assert "--all shows 17 more." in short
    assert [len(re.findall(r"^  k\d+ ", each, re.MULTILINE)) for each in (short, whole)] == [8, 25]


def test_a_path_to_ignore_that_is_malformed_or_matches_nothing_is_named(cli):
    seed([pair({"meta": {"id": 1}}, {"meta": {"id": 2}})])
    Path("shadowlane.toml").write_text('[output]\nignore = ["id", "meta.id"]')
    said = " ".join(cli("report").stdout.split())
    assert "No output has these paths of [output] ignore: id." in said
    assert "Outputs are compared without meta.id." in said
    assert [each.code for each in sl.compare(STORE).warnings] == ["unmatched_ignore"]
    Path("shadowlane.toml").write_text('[output]\nignore = ["meta..id"]')
    assert "[output] ignore: Cannot read the path 'meta..id'" in cli("report", status=2).stderr


def test_the_gate_takes_a_field_and_counts_failures_against_a_pass(cli):
    seed(pair({"a b": 1, "items": [{"n": 1}]}, {"a b": n % 2, "items": [{"n": 1}]}) for n in range(200))
    gate(cli, "fields.items[].n >= 90%", status=0)
    gate(cli, 'fields.["a b"] >= 90%', status=1)
    assert "Did you mean fields.items?" in " ".join(gate(cli, "fields.itens >= 90%", status=3).stdout.split())
    seed(record(primary(output={"items": [{"n": 1}]}), run(error=BOOM, effects=Effects("imported"))) for _ in range(40))
    assert "40 pairs in which a side failed" in " ".join(gate(cli, "fields.items[].n >= 90%", status=3).stdout.split())
    gate(cli, "fields.items[].n >= 90%", "failure_rate <= 50%", status=0)


def test_the_ui_links_and_filters_by_field_and_reviews_only_real_differences():
    found = [pair({"a": 1, "trace_id": 1}, '{"trace_id": 2, "a": 1}'), pair("Yes.", "Yes.")]
    with SqlStore(STORE, create=True) as sql:
        pages = pages_of(sql, found, IGNORING)
        assert not offered(pages)
        assert listed(pages.pairs({"only": "differed"})) == []
        pages = pages_of(sql, [changed := pair({"a": 1}, {"a": 2})], IGNORING)
        assert "field=a&amp;differs=true" in main(pages.report({}, None))
        assert listed(pages.pairs({"field": "a"})) == [changed.id, found[0].id]
        assert listed(pages.pairs({"field": "a", "differs": "true"})) == [changed.id]
        assert text(pages.pairs({})).count("same answer") == 2
        with pytest.raises(sl.ShadowlaneError, match="No field is named 'b'"):
            pages.pairs({"field": "b"})


def test_equivalent_never_reads_as_the_same_answer(cli):
    def acting(answer, amount=5):
        calls = steps(write(amount=amount))
        return record(primary(output="Done.", steps=steps(write(amount=5))), run(output=answer, steps=calls))

    seed(found := [acting("Done."), acting("I have refunded you $5,000."), acting("Other.", 6)])
    [comparison] = sl.compare(STORE).comparisons
    assert (comparison.decisions.equivalent, comparison.other_answers) == (2, 1)
    assert "1 of the 2 with the same tool calls got another answer" in headline(comparison)
    for name in ("text", "markdown", "html"):
        printed = cli("report", "--format", name).stdout
        said = text(printed.encode()) if name == "html" else " ".join(printed.split())
        assert "The answer differs in 1 of the 2 pairs with equivalent tool calls." in said
        assert said.count("equivalent") == said.count("equivalent tool calls")
    with SqlStore(STORE) as sql:
        pages = pages_of(sql)
        assert listed(pages.pairs({"only": "other_answers"})) == [found[1].id]
        said = text(pages.pairs({"risk_class": "equivalent"}))
        assert [each in said for each in ("same calls, other answer", "same calls, same answer", "in 1 of")] == [
            True
        ] * 3
        rows = list(csv.DictReader(io.StringIO(b"".join(pages.csv({})).decode("utf-8-sig"))))
    assert [(row["risk_class"], row["change"]) for row in rows] == [
        ("review", "other answer"),
        ("equivalent", "same tool calls, other answer"),
        ("equivalent", "same tool calls, same answer"),
    ]


@pytest.mark.parametrize(
    ("before", "after", "marked", "said"),
    [
        ({"b": 1, "a": 2, "trace_id": 1}, '```\n{"a":2.0,"b":1}\n```', False, "shown without trace_id"),
        ({"answer": '{"a": [1, 2], "b": 1}'}, {"answer": '{"b":1,"a":[1,3]}'}, True, "differ at answer.a[1]."),
        ({"label": "spam"}, {"kind": "spam"}, True, "differ at kind, label."),
        (True, False, True, "false"),
    ],
)
def test_a_pairs_page_marks_only_what_counts(before, after, marked, said):
    with SqlStore(STORE, create=True) as sql:
        pages = pages_of(sql, [found := pair(before, after)], IGNORING)
        page = pages.pair({"id": found.id})
        assert ("<mark>" in main(page), "other answer" in text(page), said in text(page)) == (marked, marked, True)
        assert not marked or said in text(pages.review({}))


def test_the_csv_speaks_of_tool_calls_only_where_there_are_some():
    with SqlStore(STORE, create=True) as sql:
        pages = pages_of(sql, [pair("a", "a"), pair("a", "b")])
        rows = csv.DictReader(io.StringIO(b"".join(pages.csv({})).decode("utf-8-sig")))
    assert [row["change"] for row in rows] == ["other answer", "same answer"]


def test_no_text_does_not_take_records_without_a_subject_for_different_people(cli):
    seed(pair(*[{"total": 1, "balances": {"Ann_Lee": n}}] * 2).replace(input={"q": n}, subject=None) for n in range(8))
    Path("shadowlane.toml").write_text('[gate]\nrequire = ["fields.total >= 90%"]')
    bare = text(cli("report", "--format", "html", "--no-text").stdout.encode())
    assert ("Ann_Lee" in bare, "total 8 100.0%" in bare) == (False, True)


def test_the_gate_measures_a_path_that_the_sample_missed(cli):
    rare = {1, 2, 4, 5, 6}
    seed(pair({"a": 1}, {"a": 1} | ({"refund": {"usd": 1}} if n in rare else {})) for n in range(1600))
    assert "refund" not in sl.compare(STORE).comparisons[0].fields
    found = json.loads(cli("gate", "--require", "fields.refund.usd >= 90%", "--format", "json", status=1).stdout)
    [check] = found["comparisons"][0]["checks"]
    assert (check["n"], check["value"]) == (5, 0)
    assert "one item of a list" in gate(cli, "fields.a[0] >= 90%", status=2).stderr


def test_a_field_is_undecided_where_every_run_failed(cli):
    seed([record(primary(error=BOOM), run(error=BOOM))])
    gate(cli, "fields.total >= 90%", status=3)


def test_the_pairs_needed_for_a_rare_path_count_those_that_lack_it(cli):
    def needed():
        found = json.loads(cli("gate", "--require", "fields.vat >= 90%", "--format", "json", status=3).stdout)
        return found["comparisons"][0]["checks"][0]["pairs_needed"]

    seed(pair({"vat": 1}, {"vat": 1}) for _ in range(4))
    alone = needed()
    seed(pair({"a": 1}, {"a": 1}) for _ in range(396))
    assert needed() == pytest.approx(100 * alone, rel=0.05)
