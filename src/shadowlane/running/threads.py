"""The names of `shadowlane.threads`, for the modules that import them from here."""

from shadowlane.threads import CallThreads, StuckError, count_stuck, start_daemon

__all__ = ["CallThreads", "StuckError", "count_stuck", "start_daemon"]
