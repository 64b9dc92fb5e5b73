"""The nightly evaluation: its dates, their revisions, and alerts."""
