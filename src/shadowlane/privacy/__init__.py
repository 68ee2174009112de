"""Redaction: finding personal data in a record, and replacing it with keyed pseudonyms."""
