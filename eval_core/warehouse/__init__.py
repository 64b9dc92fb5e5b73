"""Run folders, verdicts and the published database."""
