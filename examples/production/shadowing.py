"""The experiment. The worker imports this module, so it holds none of production's clients."""

import os

import shadowlane as sl

shadow = sl.Shadow(
    "help",
    candidate=sl.Candidate("pipelines:fuzzy", name="fuzzy", version="1"),
    sample_rate=1,
    store=os.environ["SHADOWLANE_STORE"],
    remote=True,
)
