"""The redactor's time on ordinary and on hostile text, and its precision and recall."""

import json
import re
import time
from collections import Counter
from pathlib import Path

from shadowlane.privacy.pseudonyms import pseudonyms_in
from shadowlane.privacy.redactor import Redactor
from shadowlane.record import Record, Run
from tests.privacy.samples import FORMS, HARD_FORMS, samples

DATA = Path(__file__).parents[2] / "shared" / "data"
EACH, SEED = 500, 2  # The tests use another seed.
PROSE = (
    "I ordered the blue shirt on 2024-05-15 and paid $49.90, but the parcel that came last week held a different size. "
    "Your help page says that returns are free within 30 days, so I would like to send it back and have the right one "
    "instead. If that is out of stock, a refund to the original method of payment is fine. Please let me know what you "
    "need from me, and whether I have to print the label myself, because the shop near my home has closed for good. "
)
CONTACT = "It’s order #48213377, at 20% off. Write to anna.berg@example.com or call +44 20 7946 0958. "
HOSTILE = [
    *("1", "1 ", "1.", "4111 ", "4111111111111111 ", "+1 2 3 4 5 6 7 8 9 1 ", "+14155552671", "123456789 ", "1.1.1.1 "),
    *("a", "a.", "a@", "@a.", "a@b.cd ", "a@b.cd", "字@", ":", "abcd:", "2001::1 ", "DE89 ", "sk-", "eyJ-", "://a:"),
    *("\\", "\\u0040", "%25", "%40", "&#", "[", '{"a":', "[a:", "-----BEGIN PRIVATE KEY-----", "aaaaaaaaaaaaaaa1 "),
]
redactor = Redactor(key="benchmark")


def record_of(text):
    return Record(experiment="bench", id="1", input={"text": text}, primary=Run(name="primary"), candidates=[])


def seconds(text, rounds):
    """The best of some rounds, in processor time, so that other work on the machine does not count."""
    record, times = record_of(text), []
    for _ in range(rounds):
        start = time.process_time()
        redactor(record)
        times.append(time.process_time() - start)
    return min(times)


def findings(text):
    """The text as it is stored, and the kinds of the pseudonyms in it."""
    stored = redactor(record_of(text)).input["text"]
    spans = pseudonyms_in(stored)
    return stored, [
        stored[start + 1 : end].partition(":")[0] if stored[start] == "[" else "email" for start, end in spans
    ]


def speed():
    ordinary = (PROSE * 9 + CONTACT + PROSE * 12)[:8192]
    usual = seconds(ordinary, 300)
    print(f"8 KB of ordinary text: {usual * 1000:.2f} ms (target: at most 2)")
    print(f"128 KB of it, for each byte: {seconds(ordinary * 16, 20) / usual / 16:.2f}x")
    turns = [{"role": "user", "content": f"{at} {ordinary[at : at + 200]}"} for at in range(0, 8000, 200)]
    print(f"8 KB in 40 messages: {seconds(turns, 100) * 1000:.2f} ms")
    growth, cost = {}, {}
    for unit in HOSTILE:
        small, large = (seconds((unit * size)[:size], rounds) for size, rounds in ((8192, 5), (8192 * 16, 2)))
        growth[unit], cost[unit] = large / small / 16, small / usual
    steepest, dearest = max(growth, key=growth.get), max(cost, key=cost.get)
    print(f"{len(HOSTILE)} hostile texts, 128 KB against 8 KB, for each byte (linear is 1, quadratic is 16):")
    print(f"  at worst {growth[steepest]:.2f}x, for {steepest!r} repeated")
    print(f"  the dearest, {dearest!r} repeated, takes {cost[dearest]:.0f}x the time of ordinary text")


def accuracy(title, forms):
    """A value counts as found if it has a pseudonym of its kind, and no four characters in a row are left of it."""
    values, found, given, wrong = Counter(), Counter(), Counter(), Counter()
    for kind, form, value, text in samples(forms, EACH, SEED):
        stored, kinds = findings(text)
        values[kind] += 1
        given.update(kinds)
        for start, end in reversed(pseudonyms_in(stored)):
            stored = stored[:start] + stored[end:]
        frame = text.replace(value, "")
        left = any(piece in stored and piece not in frame for piece in re.findall("(?=(....))", value))
        right = kind in kinds and not left if kind else not kinds
        found[kind] += right
        wrong[kind or "harmless", form] += not right
    print(f"{title}:")
    for kind, count in values.items():
        precision = f", precision {found[kind] / given[kind]:.3f}" if given[kind] else ""
        share = f"{'recall' if kind else 'kept'} {found[kind] / count:.3f}"
        print(f"  {kind or 'harmless':8} {count:5} values, {share}{precision}")
    for (kind, form), count in (+wrong).items():
        print(f"  wrong: {count} of {EACH} in {kind}, {form}")


def real_texts():
    texts = {"XQuAD": set(), "RAGTruth": set()}
    for path in (DATA / "xquad").glob("*.json"):
        articles = json.loads(path.read_text(encoding="utf-8"))["data"]
        texts["XQuAD"] |= {paragraph["context"] for article in articles for paragraph in article["paragraphs"]}
    with (DATA / "ragtruth" / "qa.jsonl").open(encoding="utf-8") as lines:
        texts["RAGTruth"] = {json.loads(line)["source"]["passages"] for line in lines}
    for name, distinct in texts.items():
        results = [findings(text) for text in sorted(distinct)]
        kinds = Counter(kind for _, kinds in results for kind in kinds)
        print(f"{name}: {len(distinct)} texts, {sum(map(len, distinct)):,} characters, replaced: {dict(kinds)}")
        for stored, _ in results:
            for start, end in pseudonyms_in(stored):
                print(f"  {stored[max(start - 50, 0) : end + 20]!r}")


def main():
    speed()
    accuracy("Forms that it looks for", FORMS)
    accuracy("With the hard forms added", FORMS | HARD_FORMS)
    if DATA.is_dir():
        real_texts()
    else:
        print("Real texts: skipped, needs ../shared/data.")
