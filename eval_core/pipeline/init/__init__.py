"""Draft a first nightrank.toml from a survey of the log."""

from eval_core.pipeline.init.drafting import draft_configuration

__all__ = ["draft_configuration"]
