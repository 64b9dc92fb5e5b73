"""Intervals, comparisons and verdicts. No I/O."""
