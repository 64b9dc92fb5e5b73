"""A name that the night's steps still import from here."""

from eval_core.results.few_scored import main_cause

__all__ = ["main_cause"]
