"""What `shadowlane demo` runs: small real pipelines that need no key and no download."""
