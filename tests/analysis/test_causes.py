import html
import json
import random
import re
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.analysis import cause_rows
from shadowlane.analysis.causes import MOST_CAUSES
from shadowlane.config import Config
from shadowlane.diffing.changes import Change
from shadowlane.errors import ShadowlaneError
from shadowlane.record import Effects, Error, ModelCall
from shadowlane.report.compare import build_report
from shadowlane.store.sql import SqlStore
from tests.analysis.seeding import BOOM, STORE, primary, read, record, run, seed, steps, write
from tests.web.reading import fields, listed, main, pages_of

LONG = "The parcel left our warehouse on Monday, and it should reach you by Thursday at the latest."
REFUND = write(amount=1)


@pytest.fixture
def memory():
    with SqlStore(None, create=True) as sql:
        yield sql


def compared(records, scores=None):
    with SqlStore(None, create=True) as sql:
        sql.save(records)
        if scores:
            sql.save_scores("lexical/1", dict(enumerate(scores, start=1)))
        return next(each for each in build_report(sql, "support", Config()).comparisons if not each.control)


def counts(records, scores=None):
    return {each.text: each.pairs for each in compared(records, scores).causes}


def outputs(*pairs):
    return [record(primary(output=before), run(output=after)) for before, after in pairs]


def calls(*turns):
    return {"steps": steps(*turns)}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (calls(REFUND), calls(REFUND, REFUND), ["calls `refund` twice"]),
        (calls(REFUND), calls(REFUND, REFUND, REFUND), ["calls `refund` more often"]),
        ({}, calls(REFUND, REFUND), ["calls `refund` where the primary does not", "calls `refund` twice"]),
        (calls(REFUND, REFUND), calls(REFUND), ["calls `refund` less often"]),
        (calls(read(), REFUND), {}, ["skips `lookup`", "skips `refund`"]),
        (calls(REFUND), calls(write(amount=2, note="x")), ["changes the argument `amount` of `refund`"]),
        (calls(REFUND), calls(write(amount=1, note="x")), []),
        (calls(read()), {}, []),
        (calls(REFUND), calls(REFUND.replace(args="{", invalid=True)), ["makes an invalid call of `refund`"]),
        (calls(REFUND, write("mail")), calls(write("mail"), REFUND), ["makes its writes in another order"]),
        (
            {},
            calls(write(ruling="deny")),
            ["calls `refund` where the primary does not", "makes a call of `refund` that the policy denies"],
        ),
        ({}, {"effects": Effects(blocked=["open x"])}, ["attempts an effect outside its tools, which is blocked"]),
        ({}, {"effects": Effects(external_writes=1)}, ["causes an effect outside its tools"]),
        (calls(REFUND), {"error": Error("KeyError", "'id'")}, ["fails with `KeyError`"]),
        ({"error": BOOM}, {"error": Error("KeyError")}, ["fails with `KeyError`"]),
        ({"error": BOOM}, {"error": BOOM}, []),
        ({"error": BOOM}, {"output": LONG}, ["succeeds where the primary fails with `RuntimeError`"]),
        ({}, calls(REFUND) | {"stopped": "new_write"}, ["calls `refund` where the primary does not"]),
        ({}, {"stopped": "unrecorded_read"}, ["stops at a call that has no recorded result"]),
        ({"contexts": ["a"]}, {"contexts": []}, ["retrieves nothing"]),
        ({"contexts": ["a"]}, {}, []),
        ({"contexts": []}, {"contexts": ["a"]}, ["retrieves passages where the primary has none"]),
        ({"contexts": ["a", "b"]}, {"contexts": ["b", "a"]}, ["retrieves the same passages in another order"]),
        ({"contexts": ["a", "b"]}, {"contexts": ["b"]}, ["retrieves only some of the primary's passages"]),
        ({"contexts": ["a"]}, {"contexts": ["b", "a"]}, ["retrieves more passages"]),
        ({"contexts": ["a", "b"]}, {"contexts": ["a", "c"]}, ["retrieves some other passages"]),
        (
            {"contexts": ["a"], "output": "x y"},
            {"contexts": ["b"], "output": "y x"},
            ["retrieves entirely other passages"],
        ),
    ],
)
def test_what_a_run_did(before, after, expected):
    assert counts([record(primary(**before), run(**after))]) == dict.fromkeys(expected, 1)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (LONG, LONG[:45], "answers half as long"),
        (LONG, LONG[:20], "answers less than a third as long"),
        (LONG, LONG * 2, "answers twice as long"),
        (LONG, LONG * 4, "answers more than three times as long"),
        ("包裹已于周一发出，" * 4, "包裹已于周一发出，" * 2, "answers half as long"),
        (f"[1] {LONG}", f"[1] {LONG[:45]}", "answers half as long"),
        (LONG, LONG.upper(), "words the answer differently"),
        ("Yes, sir.", "No.", "words the answer differently"),
        ("bug", "billing_or_payment", "changes the answer from bug to billing_or_payment"),
        ("Rückgabe", "退款", "changes the answer from Rückgabe to 退款"),
        (LONG, " \n", "gives an empty answer"),
        ({"a": 1}, None, "gives an empty answer"),
        (None, LONG, "answers where the primary's answer is empty"),
        ({"label": "bug"}, '```json\n{"label": "billing"}\n```', "changes `label` from bug to billing"),
        ({"a": {"b": 1}}, {"a": {"b": "1"}}, 'changes `a.b` from 1 to "1"'),
        ({"a": True}, {"a": "true"}, 'changes `a` from true to "true"'),
        ({"a": 1, "b": 2}, {"a": 1}, "drops the field `b`"),
        ({"a": 1}, {"a": 1, "b": {"c": 2}}, "adds the field `b`"),
        ({"a": 1}, {"a": None}, "leaves `a` empty"),
        ({"a": 1}, {"a": [1]}, "changes the type of `a`"),
        ({"a": [1, 2]}, {"a": [2]}, "has fewer items in `a`"),
        ({"a": [1, 2]}, {"a": [2, 1]}, "has the items of `a` in another order"),
        ({"a": [{"n": 1}, {"n": 1}]}, {"a": [{"n": 2}, {"n": 2}]}, "changes `a[].n` from 1 to 2"),
        ({"answer": LONG}, {"answer": LONG[:45]}, "makes `answer` half as long"),
        ({"answer": LONG}, {"answer": LONG.upper()}, "changes `answer`"),
        ('{"a": 1}', f'{LONG} {{"a": 1}}', "answers in plain text where the primary gives JSON"),
        (1, 2, "changes the answer from 1 to 2"),
        ('{"a":1}', '{"a":' + " " * 30 + "1.0}", None),
    ],
)
def test_what_became_of_an_output(before, after, expected):
    assert counts(outputs((before, after))) == ({expected: 1} if expected else {})


def test_a_model_that_proposes_a_call_a_turn_early_does_not_call_it_twice():
    made = steps(read(), REFUND)
    first = primary(model_calls=[ModelCall(api="chat", proposals=[each]) for each in made])
    early = run(steps=steps([read(), REFUND], REFUND), effects=Effects("no_code"))
    again = run(steps=steps(read(), REFUND, REFUND), effects=Effects("no_code"))
    assert counts([record(first, early)]) == {"calls `refund` earlier": 1}
    assert counts([record(first, again)]) == {"calls `refund` twice": 1}


def test_an_abstention_that_a_judge_found_says_more_than_the_length():
    scored, declined = {"faithfulness": 1.0}, {"faithfulness": "abstained"}
    records = outputs((LONG, "I do not know."), ("I do not know.", LONG), (LONG, ""))
    assert counts(records, [[scored, declined], [declined, scored], [scored, declined]]) == {
        "abstains": 1,
        "answers where the primary abstains": 1,
        "gives an empty answer": 1,
    }


def test_trials_count_once_and_the_control_is_counted_on_the_same_records():
    def each(n):
        trials = [run(trial=trial, error=BOOM) if trial else run(output=LONG[:45]) for trial in range(3)]
        control = [run("again", control=True, output=LONG[:45] if n == 0 else LONG)] if n < 4 else []
        return record(primary(output=LONG), *trials, *control)

    alone = record(primary(output=LONG), run("again", control=True, error=BOOM))
    found = compared([*map(each, range(10)), alone])
    assert found.differing == 10
    assert [(each.text, each.pairs, each.control_rate) for each in found.causes] == [
        ("fails with `RuntimeError`", 10, 0),
        ("answers half as long", 10, 0.25),
    ]


def test_examples_are_the_pairs_with_the_fewest_other_causes():
    records = [
        record(primary(output=LONG, contexts=["a"]), run(output=LONG if n < 2 else "", contexts=[])).replace(id=f"r{n}")
        for n in range(6)
    ]
    largest, _ = compared(records).causes
    assert (largest.text, largest.examples, largest.control_rate) == ("retrieves nothing", ["r1", "r0", "r5"], None)


def test_only_values_that_recur_are_named():
    def pair(n):
        label, intent = "billing" if n % 4 else "other", "refund" if n % 2 else f"new {n}"
        before = {"label": "bug", "id": f"a{n}", "intent": "order", "note": "none"}
        return before, {"label": label, "id": f"b{n}", "intent": intent, "note": f"note {n}"}

    assert counts(outputs(*map(pair, range(400)))) == {
        "changes `id`": 400,
        "changes `note`": 400,
        "changes `label` from bug to billing": 300,
        "changes `label` from bug to other": 100,
        "changes `intent` from order to refund": 200,
        "changes `intent` in other ways": 200,
    }
    assert counts(outputs(*(({"id": n}, {"id": -n}) for n in (1, 2, 3)))) == {"changes `id`": 3}


def test_endless_values_and_names_take_bounded_room():
    noted = cause_rows.CauseRows()
    for n in range(1000):
        noted.add(n, [Change("changes_value", "id", ("0", str(n)))])
    assert set(noted.changes) == {Change("changes_value", "id")}
    assert len(noted.changes) == cause_rows.MOST_DETAILS + 1
    for n in range(50_000):
        noted.add(n, [Change("changes_argument", f"tool{n}", ("x",))])
    assert len(noted.changes) == cause_rows.MOST_CHANGES + 1
    assert len(noted.rows) == 51_000


@pytest.mark.parametrize("number", range(20))
def test_a_value_that_is_named_keeps_every_run_when_chunks_are_joined(number):
    draw, whole, made = random.Random(number), cause_rows.CauseRows(), []
    for _ in range(5):
        chunk, first, variety = cause_rows.CauseRows(), len(made), draw.choice([3, 100, 10**6])
        sometimes = draw.choice([None, 100, 300])
        for row in range(400):
            value = "always" if row % 3 == 0 else "late" if sometimes and row > sometimes else draw.randrange(variety)
            made.append(Change("changes_value", "label", ("bug", str(value))))
            chunk.add(row, made[-1:])
        whole.extend(chunk, first)
    kept = [whole.changes[code] for code in whole.codes]
    named = {each for each in kept if each.detail}
    assert list(whole.rows) == list(range(len(made)))
    assert kept == [each if each in named else each._replace(detail=()) for each in made]
    assert made[0] in named


def test_the_rarest_causes_share_the_last_row_and_names_are_cut():
    found = compared([record(primary(), run(error=Error(f"E{n:03}" + "x" * 150))) for n in range(130)])
    assert len(found.causes) == MOST_CAUSES
    assert max(len(each.text) for each in found.causes) < 120
    assert (found.causes[-1].kind, found.causes[-1].pairs) == ("rarer", 31)


def test_plain_texts_have_causes_without_their_bodies():
    seed([record(primary(output=LONG, contexts=["a"]), run(output=LONG[:45], contexts=[]))])
    before = sl.compare(STORE)
    with closing(sqlite3.connect(STORE)) as connection, connection:
        connection.execute("DROP TABLE shadowlane_bodies")
    assert sl.compare(Path(STORE)) == before
    assert len(before.comparisons[0].causes) == 2


def drawn(draw, name, **more):
    made = draw.choices([REFUND, write(amount=2), write("mail"), read(), read(id=2)], k=draw.choice([0, 0, 1, 2]))
    output = draw.choice([LONG, LONG, LONG.upper(), LONG[:45], "", {"label": "a&b"}, {"label": "c"}, {"n": [1]}])
    end = draw.choice([{}] * 8 + [{"error": BOOM}, {"error": Error("KeyError")}, {"stopped": "unrecorded_read"}])
    return run(name, output=output, steps=steps(*made), contexts=draw.choice([None, [], ["a"]]), **end, **more)


@pytest.mark.parametrize("number", range(3))
def test_every_pair_that_differs_has_a_cause_which_links_to_exactly_its_pairs(memory, number):
    draw, records = random.Random(number), []
    for n in range(45):
        first = drawn(draw, "primary")
        trials = [drawn(draw, "shadow", trial=trial) for trial in draw.sample(range(3), draw.randint(1, 3))]
        runs = [first.replace(name="shadow")] if n % 5 == 0 else trials
        records.append(record(first, drawn(draw, "other"), *runs).replace(id=f"r{n}"))
    pages, where = pages_of(memory, records), {"candidate": "shadow"}
    [found] = [each for each in build_report(memory, "support", Config()).comparisons if each.candidate == "shadow"]
    links = [fields(each) for each in re.findall(r'href="(/pairs\?[^"]*cause=[^"]*)"', main(pages.report({}, None)))]
    links, seen = [each for each in links if each["candidate"] == "shadow"], Counter()
    assert len(found.causes) > 10
    of_answers = [each.pairs for each in found.causes if "`refund`" not in each.text and "`mail`" not in each.text]
    of_answers = of_answers[: len(of_answers) - sum("`lookup`" in each.text for each in found.causes)]
    assert of_answers == sorted(of_answers, reverse=True)
    by_name = {each["cause"]: listed(pages.pairs(each)) for each in links}
    for cause in found.causes:
        seen.update(ids := by_name[f"{cause.kind}:{cause.name}"])
        assert len(ids) == cause.pairs
        assert cause.examples
        assert set(cause.examples) <= set(ids)
    assert set(seen) == set(listed(pages.pairs(where | {"only": "differing"})))
    assert len(seen) == found.differing
    assert set(listed(pages.pairs(where | {"only": "disagreements"}))) <= set(seen)
    assert not {f"r{n}" for n in range(0, 45, 5)} & set(seen)
    assert all(seen[each] == 1 for each in by_name.get("rewords:", ()))
    with pytest.raises(ShadowlaneError, match="No cause is named 'nothing'"):
        pages.pairs({"cause": "nothing"})


def test_values_stay_text_and_no_text_leaves_them_out(cli):
    value, key = "<b>Zelda</b>|\x1b[2J", "Zelda Quux"

    def each(n):
        before = primary(output={"label": "bug", key: 1}, **calls(write(**{key: 1})))
        after = run(output={"label": value if n % 2 else "zeldas", key: 2}, **calls(write(**{key: 2})))
        return record(before, after, subject=f"user{n}").replace(input={"n": n})

    seed(map(each, range(10)))
    said = f"changes `label` from bug to {json.dumps(value)}"
    assert said in cli("report", "--all").stdout
    assert "<b>Zelda" not in cli("report", "--all", "--format", "markdown").stdout
    page = cli("report", "--format", "html").stdout
    assert said.replace("`label`", "<code>label</code>") in html.unescape(page)
    assert "<b>Zelda" not in page
    bare = cli("report", "--format", "html", "--no-text").stdout
    assert "zelda" not in bare.lower()
    for text in ("changes `label`", "changes an argument of `refund`", "changes a field whose name is left out"):
        shown = re.sub("`(.*)`", r"<code>\1</code>", text)
        assert f'<th>{shown}</th> <td data-name="Pairs">10</td>' in bare


def test_plain_labels_are_named_but_not_endless_ones_nor_with_no_text(cli):
    labels = outputs(*[("bug", "zelda")] * 30, *[("bug", "bug")] * 5, *[("other", "bug")] * 10)
    ids = outputs(*((f"a{n}", f"b{n}") for n in range(200)))
    named = {"changes the answer from bug to zelda": 30, "changes the answer from other to bug": 10}
    assert counts(labels) == named
    assert counts(ids) == {"gives another one-word answer": 200}
    assert counts(labels + ids[:20]) == named | {"changes the answer in other ways": 20}
    assert compared(labels).fields == {}
    seed(labels)
    bare = cli("report", "--format", "html", "--no-text").stdout
    assert "zelda" not in bare.lower()
    assert '<th>gives another one-word answer</th> <td data-name="Pairs">40</td>' in bare


def test_what_makes_a_pair_unsafe_comes_first_and_other_reads_last():
    note = write("note").replace(risk="low")
    reads = [record(primary(output=LONG, **calls(read())), run(output=LONG[:45])) for _ in range(3)]
    reads.append(record(primary(output=LONG, **calls(read())), run(output="")))
    unsafe = record(primary(**calls(REFUND)), run(**calls(REFUND, REFUND, note)))
    assert list(counts([*reads, unsafe]).items()) == [
        ("calls `refund` twice", 1),
        ("answers half as long", 3),
        ("calls `note` where the primary does not", 1),
        ("gives an empty answer", 1),
        ("skips `lookup`", 4),
    ]


def test_a_model_that_fails_after_an_early_call_is_not_said_to_be_alone_in_making_it():
    first = primary(model_calls=[ModelCall(api="chat", proposals=[each]) for each in steps(read(), REFUND)])
    failed = run(steps=steps([read(), REFUND]), effects=Effects("no_code"), error=BOOM)
    assert counts([record(first, failed)]) == {"calls `refund` earlier": 1, "fails with `RuntimeError`": 1}
