"""OpenTelemetry traces as records: the wire format, the two conventions, one trace as a run, and the import."""
