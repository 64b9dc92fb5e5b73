"""Commands that look at a date without adding a run: check, explain and export."""
