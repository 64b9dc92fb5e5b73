"""One request's rankings, slot by slot, with the arithmetic of their NDCG."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools, Ints
from eval_core.common.ids import UNKNOWN
from eval_core.common.sqlfiles import fetch, statement
from eval_core.configuration import Configuration
from eval_core.engine.catalogue import extended
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.driver import prepare
from eval_core.engine.models import BoundModel, ListsModel, Model, Needs, with_fallbacks
from eval_core.engine.scoring import Plan
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.metrics.accuracy import Ndcg
from eval_core.metrics.credit import Shapes
from eval_core.metrics.grader import Grader
from eval_core.metrics.names import check_outcomes, parse_metrics
from eval_core.pipeline.inspecting.inspection import check_names
from eval_core.pipeline.project import Project, open_project
from eval_core.pipeline.scoring.declared import find_entrants
from eval_core.pipeline.scoring.grading import grade_window
from eval_core.pipeline.scoring.log_origin import LogOrigin
from eval_core.pipeline.scoring.log_split import split_log
from eval_core.pipeline.scoring.on_disk import OnDisk
from eval_core.pipeline.scoring.store_queries import IS_THE_USER
from eval_core.ranking.batch import Batch, Catalogue
from eval_core.ranking.matching import KeyedLists
from eval_core.ranking.neighbours import Neighbours
from eval_core.ranking.rank import place_eligible

_MOST_SLOTS = 100
_RECENT_EVENTS = 10


@dataclass(frozen=True)
class Ranking:
    value: float
    served: str  # "model", "fallback" or "nothing"
    slots: pl.DataFrame  # item_id, title, above, tied, grade, gain, discount, earned, repeat
    above: Ints  # per row of the ideal list
    tied: Ints
    removed: list[str]  # the items that left its list as seen
    excluded: list[str]  # those that left it as outside the catalogue
    ineligible: list[str]


@dataclass(frozen=True)
class Explanation:
    window: Window
    metric: Ndcg
    request: str | None
    other_requests: list[str]  # the same user's
    seeds: pl.DataFrame  # item_id and title
    rankings: dict[str, Ranking]  # by model
    ideal: pl.DataFrame  # as `slots`, for every relevant item, best first
    recent: pl.DataFrame  # the user's last events before the request: time, item_id, title, event, value
    history_items: int
    seen_items: int | None  # None where no history leaves a ranking
    removed_from_relevance: list[str]  # as seen
    ineligible_choices: list[str]  # the items that would be relevant if they were eligible


@dataclass(frozen=True)
class _OneUser(LogOrigin):
    """Cuts a split in which nobody else has a request."""

    user: str

    def split_for(self, models: Sequence[Model], plan: Plan) -> CodedSplit:
        split = split_log(self.project, self.window, self.folder, Needs.of(models), only_user=self.user)
        catalogue = split.catalogue
        for model in with_fallbacks(models):
            if isinstance(model, ListsModel):  # Its unknown items get codes, so that they can be named.
                catalogue = extended(catalogue, self._listed_items(model), inside=False)
        return replace(split, catalogue=catalogue)

    def _listed_items(self, model: ListsModel) -> pl.Series:
        """Return the items that this user's lists may hold."""
        with model.open() as table:
            rows = table.rows
            if "user" in table.roles:
                rows = rows.filter(pl.col("user").cast(pl.String) == self.user)
            return rows.select(pl.col("item").drop_nulls().unique()).collect(engine="streaming")["item"]


def explain_user(
    configuration: Configuration,
    user: str,
    names: Sequence[str],
    date: dt.date | None,
    metric_name: str | None,
    request: str | None = None,
) -> Explanation:
    metric = _chosen_metric(configuration, metric_name)
    names = list(dict.fromkeys(names or configuration.models or ["popular"]))
    check_names(names, configuration)
    with open_project(configuration) as project, project.workspace() as workspace:
        window = project.window(date)
        declared = {name: configuration.models[name] for name in names if name in configuration.models}
        entrants = find_entrants(declared, configuration, window.date)
        entrants = replace(entrants, baselines=tuple(names), needed="all")
        origin = _OneUser(project, window, workspace.folder, user)
        split, models = prepare(origin, entrants, Plan((metric,)), OnDisk(project, workspace))
        batch, other_requests = _request_of(split, user, request, window, metric.outcome)
        relevant = _described(batch.catalogue, batch.relevant.item).with_columns(grade=batch.grade)
        best_first = relevant.select(pl.arg_sort_by(-pl.col("grade"), "item_id")).to_series().to_numpy()
        ideal = relevant[best_first].with_columns(above=pl.int_range(pl.len()), tied=1)
        seeds = np.empty(0, dtype=np.int32) if batch.seeds is None else batch.seeds.item
        removed = _removed(project, batch, relevant["item_id"], metric.outcome)
        is_ineligible = _are_ineligible(batch, batch.catalogue.items.encode(removed))
        return Explanation(
            window=window,
            metric=metric,
            request=None if batch.request_ids is None else str(batch.request_ids[0]),
            other_requests=other_requests,
            seeds=_described(batch.catalogue, seeds),
            rankings={name: _ranking(models[name], split, batch, metric, best_first) for name in names},
            ideal=_with_arithmetic(ideal, metric),
            recent=_recent_events(project, window, user, batch),
            history_items=int(split.users["history_items"][0]),
            seen_items=int(batch.seen.counts[0]) if split.rules.excludes_seen else None,
            removed_from_relevance=removed.filter(~is_ineligible).to_list(),
            ineligible_choices=removed.filter(is_ineligible).to_list(),
        )


def _removed(project: Project, batch: Batch, relevant: pl.Series, outcome: str | None) -> pl.Series:
    """Return the request's items with a grade above 0 that are not among the relevant ones."""
    time = None
    if batch.request_ids is not None:
        if batch.eligible_at is None:  # Nothing says which of the user's grades belong to it.
            return relevant.clear()
        time = int(batch.eligible_at[0])
    connection = project.store.connection
    grade_window(connection, project.configuration, project.log, project.event_kinds, IS_THE_USER, outcome)
    positive = fetch(connection, statement("relevance/positive_items"), {"time": time})["item_id"]
    if batch.seeds is not None and project.configuration.task.keys == ("seed",):
        relevant = pl.concat([relevant, batch.catalogue.items.ids.gather(batch.seeds.item)])
    return positive.filter(~positive.is_in(relevant.implode()))


def _are_ineligible(batch: Batch, item: Ints) -> Bools:
    """Return whether each item leaves the ranking of the batch's one request as ineligible."""
    if batch.shelves is None:
        return np.zeros(len(item), dtype=bool)
    [shelf] = batch.shelves
    return np.append(batch.catalogue.ineligible(shelf.offer), False)[item]  # UNKNOWN picks the last


def _chosen_metric(configuration: Configuration, name: str | None) -> Ndcg:
    for metric in parse_metrics(name or [*configuration.evaluation.metrics, "ndcg@10"]):
        if isinstance(metric, Ndcg) and metric.ideal != "k" and not metric.weight:
            check_outcomes([metric], configuration.outcomes, harms=())
            return metric
    raise InputError(
        f"`explain` cannot show the arithmetic of '{name}'. "
        "Name an NDCG without `weight` or `ideal=k`, such as ndcg@10."
    )


def _request_of(
    split: CodedSplit, user: str, request: str | None, window: Window, outcome: str | None
) -> tuple[Batch, list[str]]:
    """Return the request that was asked for, or else the user's first, and the ids of their others."""
    batch = split[0].of_outcome(outcome)
    counts = split.counts
    if not batch.is_scored.any():
        cause = f"they have no request in the window {window}"
        if outcome:
            cause = f"they have no relevant item of '{outcome}' in the window {window}"
        elif counts.get("relevant_pairs_ineligible"):
            cause = f"too few of their items in the window {window} were eligible"
        elif not counts["positive_pairs"]:
            cause = f"all their items in the window {window} have grade 0"
        elif counts.get("relevant_pairs_seen") == counts["positive_pairs"]:
            cause = f"every item that was relevant to them in the window {window} was seen before it"
        raise InputError(f"The user '{user}' is not scored: {cause}. Choose another user or date.")
    scored = np.flatnonzero(batch.is_scored)
    ids = [] if batch.request_ids is None else batch.request_ids.gather(scored).cast(pl.String).to_list()
    if request is not None and request not in ids:
        raise InputError(
            f"The user '{user}' has no scored request '{request}'. Leave out --request to see their ids."
        )
    chosen = 0 if request is None else ids.index(request)
    return batch.of_requests(scored[[chosen]]), ids[:chosen] + ids[chosen + 1 :]


def _ranking(model: BoundModel, split: CodedSplit, batch: Batch, metric: Ndcg, best_first: Ints) -> Ranking:
    """Return one model's ranking of the batch's one request. `best_first` orders its relevant items."""
    catalogue = batch.catalogue
    shown = min(metric.k or _MOST_SLOTS, _MOST_SLOTS)
    placements = place_eligible(model.ranker(split, 0), batch, None, shown)
    top = placements.top
    assert top
    ranker = replace(model, fallback=None).ranker(split, 0)
    item, above, tied = top.item, top.above, top.tied
    seen_items = excluded_items = ineligible_items = item[:0]
    if isinstance(ranker, KeyedLists | Neighbours) and placements.served_itself[0]:
        lists = ranker.of(batch) if isinstance(ranker, Neighbours) else ranker
        request, listed = lists.listed(batch)
        is_ineligible = _are_ineligible(batch, listed)
        is_seen = batch.seen.holds(request, listed) & ~is_ineligible
        is_excluded = np.isin(listed, catalogue.excluded_rows(np.arange(len(catalogue.items))))
        leaves = is_ineligible | is_seen | is_excluded
        ineligible_items = listed[is_ineligible]
        seen_items = listed[is_seen]
        excluded_items = listed[is_excluded & ~is_seen & ~is_ineligible]
        above, tied = _every_slot(lists, listed[leaves], batch, shown)
        item = listed[~leaves][: len(above)]
    slots = (
        _described(catalogue, item)
        .with_columns(above=above, tied=tied)
        .filter(above < shown)
        .sort("above", "item_id")
    )
    grades = pl.DataFrame({"item_id": catalogue.items.ids.gather(batch.relevant.item), "grade": batch.grade})
    slots = slots.head(2 * _MOST_SLOTS).join(grades, "item_id", "left", maintain_order="left")
    slots = slots.with_columns(
        repeat=~pl.col("item_id").is_first_distinct() & pl.col("item_id").is_not_null()
    )
    slots = slots.with_columns(pl.col("grade").fill_null(0) * ~pl.col("repeat"))
    values = Grader.of(batch.relevant, batch.grade, [metric], outcome=metric.outcome).grade(
        placements, batch.negatives
    )
    served = "fallback" if placements.served[0] else "nothing"
    return Ranking(
        value=values.value.item(),
        served="model" if placements.served_itself[0] else served,
        slots=_with_arithmetic(slots, metric),
        above=placements.above[best_first],
        tied=placements.tied[best_first],
        removed=catalogue.items.ids.gather(seen_items).to_list(),
        excluded=catalogue.items.ids.gather(excluded_items).to_list(),
        ineligible=catalogue.items.ids.gather(ineligible_items).to_list(),
    )


def _every_slot(ranker: KeyedLists, leaving: Ints, batch: Batch, shown: int) -> tuple[Ints, Ints]:
    """Return `above` and `tied` for each of a list's first rows. A top lacks repeats, unless their item is unknown."""
    item = np.where(np.isin(ranker.lists.item, leaving), ranker.lists.item, np.int32(UNKNOWN))
    top = place_eligible(replace(ranker, lists=replace(ranker.lists, item=item)), batch, None, shown).top
    assert top
    return top.above, top.tied


def _recent_events(project: Project, window: Window, user: str, batch: Batch) -> pl.DataFrame:
    until = window.start if batch.time is None else batch.time.astype("datetime64[us]")[0].item()
    events = fetch(
        project.store.connection,
        statement("relevance/recent_events"),
        {"user": user, "until": until, "most": _RECENT_EVENTS},
    )
    return events.with_columns(
        _described(batch.catalogue, batch.catalogue.items.encode(events["item_id"]))["title"]
    )


def _described(catalogue: Catalogue, item: Ints) -> pl.DataFrame:
    """Return `item_id` and `title`, both null for an item without a code."""
    rows = pl.DataFrame({"item_id": catalogue.items.ids.gather(item), "title": catalogue.titles(item)})
    return rows.select(pl.when(pl.Series(item != UNKNOWN)).then(pl.all()))


def _with_arithmetic(slots: pl.DataFrame, metric: Ndcg) -> pl.DataFrame:
    """Add each slot's `gain`, its `discount` and what it `earned`."""
    above = slots["above"].to_numpy()
    tied = slots["tied"].to_numpy()
    discount = metric.credit().expected(Shapes(above, tied, np.zeros_like(above), np.ones_like(above)))
    return slots.with_columns(gain=metric.item_gain(), discount=discount).with_columns(
        earned=pl.col("gain") * pl.col("discount")
    )
