"""The search for slices in which the candidate is worse. `listed.findings` is where it starts."""
