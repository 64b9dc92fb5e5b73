"""The catalogue where none was given: the items of the truth, the history and any factors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from eval_core.common.ids import UNKNOWN
from eval_core.engine.catalogue import extended
from eval_core.engine.models import answers_requests
from eval_core.engine.scoring import Plan
from eval_core.engine.split import CodedSplit
from eval_core.errors import InputError
from eval_core.metrics import CatalogueMetric, RankingMetric
from eval_core.ranking.batch import Catalogue
from eval_core.ranking.factors import Factors

_REMEDY = "Pass the item ids as the catalogue: `catalogue=` in Python, or --catalogue on the command line."


def with_factors_items(
    split: CodedSplit, models: Mapping[str, Any], plan: Plan, *, has_baselines: bool
) -> CodedSplit:
    """Take the items of factors into the catalogue. Raise if one model's items would change another's result."""
    if any(callable(model) and not answers_requests(model) for model in models.values()):
        raise InputError(f"A scoring function needs to know what to rank. {_REMEDY}")
    further = {name: _further_items(model, split.catalogue) for name, model in models.items()}
    widest = max(further, key=lambda name: len(further[name]), default=None)
    if widest is None or further[widest].is_empty():
        return split
    catalogue = split.catalogue
    for items in filter(len, further.values()):
        catalogue = extended(catalogue, items, inside=True)
    is_shared = all(len(items) == catalogue.size - split.catalogue.size for items in further.values())
    if not is_shared and (has_baselines or _depends_on_catalogue(plan)):
        raise InputError(
            f"{widest} has {len(further[widest]):,} items that are in neither the truth nor the history, such as "
            f"'{further[widest][0]}', and these results depend on whether they count. {_REMEDY}"
        )
    return replace(split, catalogue=catalogue, counts=split.counts | {"catalogue_items": catalogue.size})


def _further_items(model: Any, catalogue: Catalogue) -> pl.Series:
    if not isinstance(model, Factors):
        return pl.Series([])
    code = catalogue.items.encode(model.item_ids)
    return model.item_ids.filter((code == UNKNOWN) | (code >= catalogue.size))


def _depends_on_catalogue(plan: Plan) -> bool:
    return bool(plan.samplings) or any(
        isinstance(metric, CatalogueMetric) or (isinstance(metric, RankingMetric) and metric.places_unranked)
        for metric in plan.metrics
    )
