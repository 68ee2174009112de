"""The request path: sample, snapshot, queue and count."""
