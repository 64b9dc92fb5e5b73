"""A name that the night's steps still import from here."""

from eval_core.results.phrases import counted

__all__ = ["counted"]
