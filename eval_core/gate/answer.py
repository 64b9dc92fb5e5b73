"""Names that the gate's steps still import from here."""

from eval_core.ranking.candidates import FULL, SHOWN
from eval_core.stats.exposure import REWARD

__all__ = ["REWARD", "UNSAMPLED"]

UNSAMPLED = (FULL, SHOWN)
