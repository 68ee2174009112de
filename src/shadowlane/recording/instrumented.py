"""The frameworks that record in this process. A sandbox's child turns on the same, so that both sides record alike."""

# For each integration whose `instrument` has been called: its framework's module, and that function's import string.
functions: dict[str, str] = {}
