"""Calls to language models: recording them, pricing them, and the addresses that they go to."""
