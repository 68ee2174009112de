"""What structured outputs add to a report's time, against the same records with plain text."""

import json
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np
import sqlalchemy as sa

import shadowlane as sl
from benchmarks.report import METRICS, record
from shadowlane.store.schema import records
from shadowlane.store.sql import SqlStore, pages

RECORDS = 30_000


def invoice(number, side):
    items = [{"sku": f"s{at}", "amount": number + at} for at in range(3)]
    category = "abc"[(number + side * (number % 10 == 0)) % 3]
    vendor = {"name": f"vendor {number}", "country": "DE"}
    fields = {"category": category, "total": number, "currency": "EUR", "vendor": vendor, "items": items}
    return json.dumps({"trace_id": f"{number}-{side}", **fields})


def with_invoices(number, plain):
    primary, candidate = (run.replace(output=invoice(number, side)) for side, run in enumerate(plain.runs))
    return plain.replace(primary=primary, candidates=[candidate])


def as_format_2(connection):
    """Its summaries do not say whether the outputs are plain text."""
    rows = connection.execute(sa.select(records.c.key, records.c.outline)).all()
    older = [{"at": key, "outline": msgspec.json.encode(msgspec.json.decode(each)[:7])} for key, each in rows]
    connection.execute(sa.update(records).where(records.c.key == sa.bindparam("at")), older)


def seconds(path):
    started = time.process_time()
    assert sl.compare(path).comparisons[0].pairs == RECORDS
    return time.process_time() - started


def main():
    scores = np.random.default_rng(0).random((RECORDS, 2, len(METRICS))).tolist()
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, f"{name}.db") for name in ("plain text", "older plain text", "JSON with 10 fields")}
        for name, path in paths.items():
            with SqlStore(path, create=True) as sql:
                for page in pages(range(RECORDS), 2000):
                    made = {number: record(number, scores[number]) for number in page}
                    sql.save(map(with_invoices, made, made.values()) if "JSON" in name else made.values())
                if "older" in name:
                    sql.database.write(as_format_2)
        times = np.min([[seconds(path) for path in paths.values()] for _ in range(5)], axis=0)
    for name, each in zip(paths, times, strict=True):
        print(f"{RECORDS:,} records, {name}: {each:.2f} s of processor time, {each / times[0]:.1f}x")
