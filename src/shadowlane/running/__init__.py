"""Running one candidate on one input."""
