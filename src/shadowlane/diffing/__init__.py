"""What differs between two runs: their tool calls and their outputs. Everything here is a pure function."""
