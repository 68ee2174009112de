"""The search for slices in which the candidate is worse. `listed.findings` runs it, in these steps:

1. `harms` says how much worse the candidate is in each record, for each measure.
2. `attributes` and `since` list the conditions that can describe a slice, and `families` pairs them.
3. `screen` counts every slice quickly, with the help of `cells`, and keeps the promising ones as leads.
4. `search` puts the leads to the test in `proof`, which reads every record, and chooses the best description.
5. `listed` merges the slices that have much the same pairs, and ranks the rest.

Thousands of slices are tested, so they must share the 5% chance of a false finding. A "share" is a part of that chance.
It is divided among the measures in `harms`, then among the families in `families`, and last among a family's slices in
`cells`. No share depends on the candidate's runs.
"""
