"""Tools: proposals, policy, execution for the primary and playback for candidates."""
