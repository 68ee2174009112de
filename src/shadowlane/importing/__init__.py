"""Reading records from files: shadowlane's own exports, message logs and traces."""
