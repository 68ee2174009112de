"""Where records, scores and ledgers are kept."""
