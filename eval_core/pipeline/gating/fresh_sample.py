"""The users or seed items on which two artifacts are compared, and the requests that they would make next."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from eval_core.common.hashes import hash_ids, request_ids
from eval_core.common.sqlfiles import fetch
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.requests import CONTEXT_EVENTS, Requests
from eval_core.engine.truth import GivenSplit, Named
from eval_core.events.calendar import utc_now
from eval_core.gate.freshness import Sample
from eval_core.pipeline.project import Project
from eval_core.tasks import Task
from eval_core.tasks.shard import Rules

_SAMPLE = 5_000  # of those with an event since the cutoff, and as many of the rest
_SLATE_ITEMS = 200
_SAMPLE_QUERY = """
    select {column} as id, max(time) >= $cutoff as is_active, sum(if(time < $cutoff, 1, -1))::bigint as steadiness
    from events group by id
    qualify row_number() over (partition by is_active order by md5(id)) <= $most
"""
_HISTORY_QUERY = (
    "select user_id as user, item_id as item, time from events where user_id in (select unnest(?))"
)
_END_QUERY = "select epoch_us(max(time)) + 1 from events where time <= ?"
_SLATE_QUERY = (
    "select item_id from events where time >= ? group by all order by count(*) desc, item_id limit ?"
)


@dataclass(frozen=True)
class FreshSample:
    """A split with one request for each sampled user or seed, over every item of the log."""

    task: Task
    split: CodedSplit
    facts: Sample
    slate: list[str] | None  # what every request shows, where the task orders shown items

    def calls(self, split: CodedSplit) -> Iterator[pl.DataFrame]:
        """Yield the requests as the task shows them to a function, each just after the log's last event."""
        for requests in Requests(split).in_calls():
            if "user_id" not in requests.columns:
                yield requests
                continue
            ids = requests["user_id"]
            if "request" in self.task.keys:
                requests.insert_column(0, request_ids(hash_ids(ids), np.zeros(len(ids), dtype=np.int64)))
            if self.slate is not None:
                requests = requests.with_columns(candidates=pl.lit(self.slate, pl.List(pl.String)))
            yield requests


def draw_sample(project: Project, key: str, cutoff: dt.datetime) -> FreshSample:
    """Draw users or seeds, with and without an event since the cutoff.

    What a user has seen up to now leaves both artifacts: a later one rightly drops it, and factors never do.
    """
    connection = project.store.connection
    query = _SAMPLE_QUERY.format(column="user_id" if key == "user" else "item_id")
    sampled = fetch(connection, query, {"cutoff": cutoff, "most": _SAMPLE}).sort("id")
    items = fetch(connection, "select item_id as item from item_ids")
    # A request needs a relevant item. No id starts with a space, so no model ranks this one.
    truth = sampled.select(pl.col("id").alias(key), item=pl.lit(" no item"), grade=1.0)
    catalogue = items.vstack(truth[:1, ["item"]])
    history = None
    if key == "user":
        history = Named("the log", fetch(connection, _HISTORY_QUERY, [sampled["id"].to_list()]))
    rules = Rules(
        cutoff=fetch(connection, _END_QUERY, [utc_now()]).item(),
        excludes_seen=not project.configuration.evaluation.repeats_count,
        context=CONTEXT_EVENTS,
    )
    given = GivenSplit(Named("the log", truth), history, Named("the log", catalogue))
    split = given.coded(rules, len(sampled), most_rows=2**40 // len(sampled))  # one batch
    split = replace(split, catalogue=replace(split.catalogue, size=len(items)))

    in_order = split[0].user_ids.to_frame("id").join(sampled, "id", maintain_order="left")
    facts = Sample(in_order["is_active"].to_numpy(), in_order["steadiness"].to_numpy())
    task = project.configuration.task
    slate = None
    if not task.candidates.is_catalogue:
        slate = sorted(fetch(connection, _SLATE_QUERY, [cutoff, _SLATE_ITEMS])["item_id"])
    return FreshSample(task, split, facts, slate)
