"""The report as data, and as text, Markdown and HTML."""
