# Copy this to .github/workflows/ in the repository that holds your shadowlane.toml.
name: gate
on: pull_request
permissions:
  contents: read

jobs:
  gate:
    runs-on: self-hosted # The runner has to reach the store, and have shadowlane[postgres] installed.
    steps:
      - uses: actions/checkout@v4
      # The summary is written before the exit status fails the job: 1 for a fail, and 3 while it is undecided.
      - run: shadowlane gate help --format markdown >> "$GITHUB_STEP_SUMMARY"
        env:
          SHADOWLANE_STORE: ${{ secrets.SHADOWLANE_STORE }}
