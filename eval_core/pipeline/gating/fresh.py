"""The artifact that will ship beside the one that was judged, on a sample of the scored users."""

from pathlib import Path

import numpy as np
import polars as pl

from eval_core.common.ids import UNKNOWN, Vocabulary
from eval_core.common.sqlfiles import fetch
from eval_core.configuration import Configuration
from eval_core.configuration.tables import Seen
from eval_core.engine.list_reader import ListReader
from eval_core.engine.models import check_factors, ranker_for
from eval_core.engine.partitions import Partitions
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.gate.freshness import FreshCheck, Profile, compare_profiles
from eval_core.metrics.names import Metric
from eval_core.pipeline.gating.request import Entry, absolute
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.sources import Source, find_source
from eval_core.ranking.batch import Batch, Catalogue, Pairs, pair_keys
from eval_core.ranking.factors import Factors
from eval_core.readers.tables.table import open_table
from eval_core.warehouse.runs import Run

SAMPLE_USERS = 10_000
_LEAST_DEPTH, _MOST_DEPTH = 10, 100


def find_fresh(path: str | Path, candidate: Entry, configuration: Configuration, window: Window) -> Source:
    """It is read like the candidate, less any filter that would pick the judged date's rows."""
    if not (settings := candidate.settings):
        raise InputError(f"--fresh is compared with the candidate's output, and '{candidate.name}' has none.")
    dated = {key: None for key in ("where", "query") if "{date}" in (getattr(settings, key) or "")}
    # It meets no labels, so where its training data ends is no matter.
    own = {"path": absolute(path), "scorer": None, "trained_until": window.date}
    return find_source("fresh", settings.model_copy(update=own | dated), configuration, window.date)


def compare_fresh(project: Project, judged: Source, fresh: Source, run: Run) -> tuple[FreshCheck, ...]:
    rules, batch = project.configuration.gate, _sample(project, run)
    depth = min(max(Metric.parse(rules.metric).k or 0, _LEAST_DEPTH), _MOST_DEPTH)
    with project.workspace() as workspace:
        before, after = (
            project.steps.run(
                f"Profiling {source.name}", profile, source, batch, depth, workspace.lists(number)
            )
            for number, source in enumerate((judged, fresh))
        )
    return compare_profiles(before, after, depth, rules.fresh)


def profile(source: Source, batch: Batch, depth: int, folder: Path) -> Profile:
    """What the model itself, without its fallback, gives these users."""
    users, items = Vocabulary(batch.user_ids), batch.catalogue.items
    if source.is_scorer:
        scorer, unknown = source.load_scorer(), 0.0
        if isinstance(scorer, Factors):
            check_factors(scorer, source.path, users, items, "the log")
            unknown = float(np.mean(items.encode(scorer.item_ids) == UNKNOWN))
        placements = ranker_for(scorer, batch.catalogue).place(batch, depth, depth)
    else:
        folder.mkdir(parents=True)
        with open_table(source.location, "lists", source.settings) as table:
            reader = ListReader(table, users, items, "the log")
            Partitions(folder).fill(reader, np.array([0, len(users)]))
            reader.finish()
        placements = Partitions(folder).lists(0).place(batch, depth, depth)
        unknown = placements.counts["list_rows_outside_catalogue"] / max(1, placements.counts["list_rows"])
    source.check_unchanged()
    assert placements.top
    return Profile(
        placements.served, placements.length, unknown, placements.top, is_list=not source.is_scorer
    )


def _sample(project: Project, run: Run) -> Batch:
    """Users with nothing relevant, over every item of the log.

    What they have seen up to now leaves both artifacts: a later one rightly drops it, and factors never do.
    """
    connection = project.store.connection
    scored = run.scan("users").select("user_id").collect().to_series().sort()
    users = Vocabulary(scored.gather(np.random.default_rng(0).permutation(len(scored))[:SAMPLE_USERS]))
    items = Vocabulary(fetch(connection, "select distinct item_id from events").to_series())
    seen = Pairs.none(len(users))
    if project.configuration.evaluation.seen == Seen():
        query = "select distinct user_id, item_id from events where user_id in (select unnest(?::varchar[]))"
        pairs = fetch(connection, query, [users.ids.cast(pl.String).to_list()])
        keys = pair_keys(users.encode(pairs["user_id"]), items.encode(pairs["item_id"]))
        seen = Pairs.from_keys(np.sort(keys), len(users))
    catalogue = Catalogue(items, len(items), np.zeros(len(items), dtype=np.int64))
    return Batch(users.ids, Pairs.none(len(users)), np.empty(0), seen, catalogue)
