"""The names of the built-in baselines."""

BASELINES = ("popular", "random", "repeat", "follows", "together", "logged")
