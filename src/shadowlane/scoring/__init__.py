"""Metrics and judges. They read stored records, and never run on the request path."""
