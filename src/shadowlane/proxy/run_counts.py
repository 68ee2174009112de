"""How many runs each candidate has made in this proxy, and how many of them failed."""

from collections import Counter

MAX_ERROR_TYPES = 20  # For each candidate. Beyond so many, a new one counts as "other".


class RunCounts:
    """One thread adds to it, and any may copy its counters."""

    def __init__(self, candidates: list[str]) -> None:
        # Prometheus cannot see the first rise of a series that did not begin at 0.
        self.runs = Counter(dict.fromkeys(candidates, 0))
        self.errors = {name: Counter(other=0) for name in candidates}

    def add(self, candidate: str, error_type: str | None) -> None:
        self.runs[candidate] += 1
        if error_type is not None:
            errors = self.errors[candidate]
            errors[error_type if error_type in errors or len(errors) <= MAX_ERROR_TYPES else "other"] += 1
