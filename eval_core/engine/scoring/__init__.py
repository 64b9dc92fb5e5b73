"""One batch against every model, and the tables that all batches add up to."""

from eval_core.engine.scoring.batches import score_batch
from eval_core.engine.scoring.plan import Funnel, Plan
from eval_core.engine.scoring.scoring import Scoring
from eval_core.engine.scoring.tables import Tables
from eval_core.engine.scoring.totals import Totals

__all__ = ["Funnel", "Plan", "Scoring", "Tables", "Totals", "score_batch"]
