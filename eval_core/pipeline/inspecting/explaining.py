"""One user's ranking, slot by slot, with the arithmetic of their NDCG."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints
from eval_core.common.ids import UNKNOWN, Vocabulary
from eval_core.common.sqlfiles import fetch
from eval_core.configuration import Configuration
from eval_core.engine.list_reader import ListReader
from eval_core.engine.partitions import Partitions
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.metrics import formulas
from eval_core.metrics.credit import Shapes, credits
from eval_core.metrics.grader import Grader
from eval_core.metrics.names import Metric, parse_metrics
from eval_core.pipeline.inspecting.inspection import Inspection, inspect
from eval_core.pipeline.scoring.sources import Source
from eval_core.ranking.batch import Batch
from eval_core.ranking.placements import Placements
from eval_core.readers.tables.table import open_table

_MOST_SLOTS = 100


@dataclass(frozen=True)
class Explanation:
    window: Window
    metric: Metric
    value: float
    served: str  # "model", "fallback" or "nothing"
    slots: pl.DataFrame  # item_id, above, tied, grade, gain, discount, earned, repeat
    ideal: pl.DataFrame  # the same for every relevant item, best first, with `model_above` and `model_tied`
    seen_items: int
    removed_from_list: list[str]
    removed_from_relevance: list[str]


def explain_user(
    configuration: Configuration, user: str, model: str, date: dt.date | None, metric_name: str | None
) -> Explanation:
    metric = _chosen_metric(configuration, metric_name)
    with inspect(configuration, date) as inspection:
        source = inspection.source(model)
        graded = fetch(
            inspection.project.store.connection, "from graded where user_id = ? order by item_id", [user]
        )
        number, index = _locate(inspection, user, graded)
        whole = inspection.batch(number)
        batch = whole.of_requests(np.array([index]))
        shown = min(metric.k or _MOST_SLOTS, _MOST_SLOTS)
        if source:
            inspection.read(source)
        slots, removed = None, list[str]()
        if source and not source.is_scorer:
            slots, removed = _listed_slots(source, batch)
        # Lists are stored by batch. Any other model can be asked about this user alone.
        asked = whole if source and not source.is_scorer else batch
        with inspection.ranker(model, source, number) as ranker:
            placements = ranker.place(asked, None, shown)
    own = 0 if asked is batch else index
    pairs = slice(*asked.relevant.starts[own : own + 2])
    above, tied = placements.above[pairs], placements.tied[pairs]
    ids = batch.catalogue.items.ids
    relevant = pl.DataFrame({"item_id": ids.gather(batch.relevant.item), "grade": batch.grade})
    unserved = slots is None if source and not source.is_scorer else not placements.users_served
    slots = _top_slots(placements, own, ids) if slots is None else slots.filter(pl.col("above") < shown)
    ideal = relevant.with_columns(model_above=above, model_tied=tied).sort(-pl.col("grade"), "item_id")
    slots = slots.join(relevant, "item_id", "left", maintain_order="left").head(2 * _MOST_SLOTS)
    return Explanation(
        window=inspection.window,
        metric=metric,
        value=Grader(batch.relevant, batch.grade, [metric]).full(above, tied).value.item(),
        served=("fallback" if placements.served[own] else "nothing") if unserved else "model",
        slots=_with_arithmetic(slots.with_columns(pl.col("grade").fill_null(0) * ~pl.col("repeat")), metric),
        ideal=_with_arithmetic(ideal.with_columns(above=pl.int_range(pl.len()), tied=1), metric),
        seen_items=len(batch.seen),
        removed_from_list=removed,
        removed_from_relevance=graded.filter(pl.col("grade") > 0)
        .join(relevant, "item_id", "anti")["item_id"]
        .to_list(),
    )


def _chosen_metric(configuration: Configuration, name: str | None) -> Metric:
    named = parse_metrics(name or [*configuration.evaluation.metrics, "ndcg@10"])
    if metric := next((metric for metric in named if metric.kind == "ndcg" and metric.ideal != "k"), None):
        return metric
    raise InputError(
        f"`explain` shows the arithmetic of NDCG against the user's ideal list, not of '{name}'."
    )


def _locate(inspection: Inspection, user: str, graded: pl.DataFrame) -> tuple[int, int]:
    """The user's batch, and their index in it."""
    split, window = inspection.split, inspection.window
    code = int(split.users.encode(pl.Series([user]))[0])
    if code == UNKNOWN or code >= split.counts["users"]:
        if graded.is_empty():
            cause = f"they have no event in the window {window}. Ids look like '{split.users.ids[0]}'"
        elif (graded["grade"] > 0).any():
            cause = f"every item that was relevant to them in the window {window} was seen before it"
        else:
            cause = f"all their items in the window {window} have grade 0"
        raise InputError(f"The user '{user}' is not scored: {cause}. Choose another user or date.")
    number = int(np.searchsorted(split.bounds, code, side="right")) - 1
    return number, code - int(split.bounds[number])


def _listed_slots(source: Source, batch: Batch) -> tuple[pl.DataFrame | None, list[str]]:
    """The user's list as it was saved, unknown items and repeats included, and the items that left it."""
    with open_table(source.location, "lists", source.settings) as table:
        own = table.rows.filter(pl.col("user").cast(pl.String) == batch.user_ids[0])
        listed = own.select(pl.col("item").cast(pl.String)).collect().to_series()
        if listed.is_empty():
            return None, []
        items = Vocabulary(pl.concat([batch.catalogue.items.ids, listed]).unique(maintain_order=True))
        partitions = Partitions(None)
        partitions.fill(ListReader(table, Vocabulary(batch.user_ids), items, "the log"), np.array([0, 1]))
    lists = partitions.lists(0)
    seen, _ = batch.seen.find(lists.request, lists.item)
    kept = np.setdiff1d(np.arange(len(lists.item)), seen)
    slots = _slots(items.ids.gather(lists.item[kept]), *lists.standing(kept, seen))
    return slots, items.ids.gather(lists.item[seen]).to_list()


def _top_slots(placements: Placements, user: int, ids: pl.Series) -> pl.DataFrame:
    top = placements.top
    assert top
    own = top.request == user
    return _slots(ids.gather(top.item[own]), top.above[own], top.tied[own])


def _slots(item_ids: pl.Series, above: Ints, tied: Ints) -> pl.DataFrame:
    slots = pl.DataFrame({"item_id": item_ids, "above": above, "tied": tied}).sort("above", "item_id")
    return slots.with_columns(repeat=~pl.col("item_id").is_first_distinct())


def _with_arithmetic(slots: pl.DataFrame, metric: Metric) -> pl.DataFrame:
    above, tied, credit = slots["above"].to_numpy(), slots["tied"].to_numpy(), formulas.credit_of(metric)
    discount = credits(Shapes(above, tied, np.zeros_like(above), np.ones_like(above)), [credit])[credit]
    slots = slots.with_columns(gain=formulas.gain(metric, pl.col("grade")), discount=discount)
    return slots.with_columns(earned=pl.col("gain") * pl.col("discount"))
