"""Where records, scores and ledgers are kept."""

SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")  # What SQLite adds to a path for the other parts of its database.
