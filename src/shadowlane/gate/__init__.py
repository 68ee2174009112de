"""The gate checks requirements against the measures, and says whether to promote a candidate."""
