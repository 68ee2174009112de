"""Days and hours in UTC, which `--by` takes as it does a tag."""

PERIODS = {"day": 86_400, "hour": 3_600}  # In seconds.
