"""The fixed order in which a limited `score` takes records, and from which a report works out the sample.

It comes from hashes of subjects and ids alone, so the records up to any point in it are a random sample of all that
are stored, whenever each arrived and however many commands it took to score them.
"""

from hashlib import blake2b

import numpy as np

from shadowlane.stats.bootstrap import Floats


def record_hash(record_id: str) -> float:
    return _hash(record_id, b"record")


def subject_hash(subject: str) -> float:
    return _hash(subject, b"subject")


def ranks(own: Floats, subjects: Floats) -> Floats:
    """For the records of one comparison, from their hashes. One without a subject has its own hash in both.

    Intervals weigh subjects equally, so each subject gets one record before any gets another.
    """
    order = np.lexsort((own, subjects))
    in_order, found = subjects[order], np.empty(len(order))
    found[order] = np.arange(len(order)) - in_order.searchsorted(in_order) + in_order
    return found


def _hash(text: str, kind: bytes) -> float:
    """From 0 up to 1. It leaves out the experiment's name, which an import may change."""
    return (int.from_bytes(blake2b(text.encode(), digest_size=8, person=kind).digest()) >> 11) / 2**53
