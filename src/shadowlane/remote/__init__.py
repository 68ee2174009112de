"""A worker: the process that runs candidates on jobs that a service has left in PostgreSQL."""
