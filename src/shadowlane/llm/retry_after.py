"""How long a server asks to be left alone."""

import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz


def retry_after(header: str) -> float | None:
    """Seconds to wait, from a number or an HTTP date."""
    with suppress(ValueError, OverflowError):
        return max(0.0, mktime_tz(date) - time.time() if (date := parsedate_tz(header)) else float(header))
    return None
