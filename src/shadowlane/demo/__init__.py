"""What `shadowlane demo` runs: a small real pipeline and agent, which need no key and no download."""

DEMO_STORE = "shadowlane-demo.db"
