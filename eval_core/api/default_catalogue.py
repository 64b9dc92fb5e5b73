"""The catalogue where none was given: the items of the truth, the history and any factors."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from eval_core.common.plurals import counted
from eval_core.engine.catalogue import extended
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.models import BaselineModel, FactorsModel, Model, PairFunction, with_fallbacks
from eval_core.engine.scoring import Plan
from eval_core.errors import InputError
from eval_core.metrics import CatalogueMetric, RankingMetric
from eval_core.ranking.batch import Catalogue

_REMEDY = "Pass the item ids as the catalogue: `catalogue=` in Python, or --catalogue on the command line."


def with_factors_items(split: CodedSplit, models: Sequence[Model], plan: Plan) -> CodedSplit:
    """Take the items of factors into the catalogue. Raise if one model's items would change another's result."""
    links = with_fallbacks(models)
    if any(isinstance(model, PairFunction) for model in links):
        raise InputError(f"A scoring function needs a catalogue of items to rank. {_REMEDY}")
    given = [model for model in links if not isinstance(model, BaselineModel)]
    further = {model.label: _further_items(model, split.catalogue) for model in given}
    widest = max(further, key=lambda label: len(further[label]), default=None)
    if widest is None or further[widest].is_empty():
        return split

    catalogue = split.catalogue
    for items in filter(len, further.values()):
        catalogue = extended(catalogue, items, inside=True)
    is_shared = all(len(items) == catalogue.size - split.catalogue.size for items in further.values())
    has_baselines = len(given) < len(links)
    if not is_shared and (has_baselines or _depends_on_catalogue(plan)):
        raise InputError(
            f"{widest} has {counted(len(further[widest]), 'item')} in neither the truth nor the history, such as "
            f"'{further[widest][0]}'. The results depend on whether such items are in the catalogue. {_REMEDY}"
        )
    return replace(split, catalogue=catalogue, counts=split.counts | {"catalogue_items": catalogue.size})


def _further_items(model: Model, catalogue: Catalogue) -> pl.Series:
    if not isinstance(model, FactorsModel):
        return pl.Series([])
    item_ids = model.load().item_ids
    return item_ids.filter(~catalogue.is_inside(catalogue.items.encode(item_ids)))


def _depends_on_catalogue(plan: Plan) -> bool:
    return bool(plan.samplings) or any(
        isinstance(metric, CatalogueMetric) or (isinstance(metric, RankingMetric) and metric.places_unranked)
        for metric in plan.metrics
    )
