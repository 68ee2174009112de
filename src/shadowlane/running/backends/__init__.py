"""A backend runs one candidate. There is one for each place where a candidate can run."""
