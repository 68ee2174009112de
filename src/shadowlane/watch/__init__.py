"""`shadowlane watch`: scoring, the gate, events and metrics, with nobody there."""
