"""The rows per request that only a stored run keeps: its relevance, and what each model's list was."""

import numpy as np
import polars as pl

from eval_core.engine.scoring.part import ScoredPart


def digest_column(depth: int) -> str:
    return f"digest@{depth}"


def keep_relevance(part: ScoredPart) -> None:
    """Keep the relevant pairs, and what each judged request's code stands for."""
    relevant = part.batch.relevant
    part.keep("keys", part.coded_keys.filter(part.batch.is_judged))
    rows = part.coded_keys[relevant.request]
    part.keep("relevance", rows.with_columns(item=relevant.item, grade=part.batch.grade))


def keep_lists(part: ScoredPart) -> None:
    """Keep who was served, and digests by which the gate can tell that two models give the same lists."""
    batch = part.batch
    keys = part.keys
    has_history = batch.catalogue.has_history
    if batch.seeds is not None and has_history is not None:
        known_seeds = np.bincount(batch.seeds.request, has_history[batch.seeds.item], len(batch))
        keys = keys.with_columns(has_known_seed=known_seeds > 0)
    for name, scored in part.results.items():
        top = scored.placements.top
        digests = {
            digest_column(depth): top.first(depth).digests(batch) if top else pl.lit(None, pl.UInt64)
            for depth in part.plan.digest_depths
        }
        rows = keys.with_columns(*part.labels(model=name), served=scored.placements.served_itself, **digests)
        part.keep("lists", rows.filter(batch.is_judged))
