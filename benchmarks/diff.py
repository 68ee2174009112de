"""The time to diff 100,000 pairs of agent runs, against the time to decode them."""

import random
import time

import msgspec

from shadowlane.analysis.tool_calls import ToolCallColumns
from shadowlane.diffing.diff import diff
from shadowlane.record import Effects, Record, Ruling, Run, ToolStep
from shadowlane.store.rows import decode_record

PAIRS, DISTINCT = 100_000, 1000
ALLOWED = {"policy": Ruling("allow", "v3"), "schema_version": "9f2c", "source": "executed"}


def order(number, size):
    items = [
        {"sku": f"sku-{number}-{n}", "title": "Blue cotton shirt, medium", "amount": 19.5 + n} for n in range(size)
    ]
    return {"id": f"order-{number}", "status": "delivered", "items": items}


def agent(number, size, draw):
    """Four reads and two writes. With `draw`, about half of the runs differ in a read, a note or an amount."""
    other_read, other_note, other_amount = (draw() < 0.2 for _ in range(3))
    reads = [("get_user", number), ("get_order", number), ("get_order", number + 1 + other_read), ("policy", 0)]
    calls = [
        *(
            {"action": name, "args": {"id": f"id-{n}"}, "side_effect": "read", "result": order(n, size)}
            for name, n in reads
        ),
        {"action": "refund", "args": {"order": number, "items": [{"amount": 5.5 + other_amount}]}, "risk": "high"},
        {"action": "email", "args": {"to": "a@example.com", "note": f"Sorry {other_note}"}, "cosmetic": ["note"]},
    ]
    return [ToolStep(turn=turn, **call, **ALLOWED) for turn, call in enumerate(calls)]


def main():
    for size in (8, 0):  # Small results are the hard case: there is little to decode, and as much to diff.
        measure(size)


def measure(size):
    draw = random.Random(0).random
    bodies = [
        msgspec.json.encode(
            Record(
                experiment="bench",
                id=str(n),
                input={"ticket": "My order arrived broken."},
                primary=Run(name="primary", output="Refunded.", steps=agent(n, size, lambda: 1)),
                candidates=[
                    Run(name="shadow", output="Refunded.", steps=agent(n, size, draw), effects=Effects("enforced"))
                ],
            )
        )
        for n in range(DISTINCT)
    ]
    columns, seconds = ToolCallColumns(), [0.0] * 3
    for first in range(0, PAIRS, 50):
        marks = [time.process_time()]
        records = [decode_record(body) for body in bodies[first % DISTINCT :][:50]]
        marks.append(time.process_time())
        for record in records:
            diff(record.primary, record.candidates[0])
        marks.append(time.process_time())
        for n, record in enumerate(records, first):
            columns.add(2 * n, record.primary, record.candidates)
        marks.append(time.process_time())
        seconds = [total + end - start for total, start, end in zip(seconds, marks, marks[1:], strict=False)]
    decoding, diffing, counting = seconds
    print(f"Decoding {PAIRS:,} pairs of {len(bodies[0]) / 1000:.1f} KB: {decoding:.2f} s")
    print(
        f"Diffing: {diffing / decoding:.2f}x (target: at most 5); with the report's counts: {counting / decoding:.2f}x"
    )
