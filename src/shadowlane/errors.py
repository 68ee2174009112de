"""Errors whose message is written for the user."""


class ShadowlaneError(Exception):
    """Bad input, or a store that cannot be used. The message names the cause and the way out."""
