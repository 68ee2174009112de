"""Errors whose message is written for the user."""

# The longest that a command's main thread may wait at a time. A Ctrl-C that comes just before a wait, or to another
# thread, does not end that wait, and Python raises KeyboardInterrupt only afterwards.
SIGNAL_SECONDS = 0.1


class ShadowlaneError(Exception):
    """Bad input, or a store that cannot be used. The message names the cause and the way out."""


class LockedOutError(ShadowlaneError):
    """The store needs a key, or a release, that this process lacks. Waiting will not help."""


class BusyError(ShadowlaneError):
    """Another process kept the store locked. The transaction had no effect, and may work later."""


class InDoubtError(ShadowlaneError):
    """The connection broke during a commit, which may or may not have taken effect."""


def damaged(cause: Exception) -> ShadowlaneError:
    return ShadowlaneError(f"Something in the store is damaged ({cause}). Restore the store from a backup.")


def missing_extra(what: str, extra: str) -> ShadowlaneError:
    return ShadowlaneError(
        f"{what} needs the extra {extra!r}. Install shadowlane again as you did before, with [{extra}] after its name "
        f'or path, as in: pip install "/path/to/shadowlane[{extra}]"'
    )
