"""The event store, run folders, verdicts and the published database."""
