"""The experiments whose jobs wait in each release's queued.sql. The service and the worker both import this."""

import os

import shadowlane as sl
from tests.release import shop

common = {"store": os.environ["SHADOWLANE_STORE"], "remote": True, "tools": shop.tools, "sample_rate": 1}
model = sl.Model("new", base_url=os.environ["OPENAI_BASE_URL"], api_key_env="OPENAI_API_KEY")

versioned = sl.Shadow("versioned", candidate=sl.Candidate(shop.candidate, version="2"), allow_unverified=True, **common)
redacted = sl.Shadow("redacted", candidate=shop.candidate, redact=sl.Redactor(), allow_unverified=True, **common)
asked = sl.Shadow("asked", candidate=model, **common)
