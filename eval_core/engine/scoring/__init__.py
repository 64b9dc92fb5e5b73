"""The one scoring routine. Every command and function scores through `score_batch`."""

from eval_core.engine.scoring.batches import Scoring, score_batch, score_split
from eval_core.engine.scoring.plan import Plan
from eval_core.engine.scoring.tables import Tables
from eval_core.engine.scoring.totals import Totals

__all__ = ["Plan", "Scoring", "Tables", "Totals", "score_batch", "score_split"]
