"""Tallies, intervals, comparisons, leaks and the reward estimate. No I/O."""
