"""A task, a baseline and a source that are defined here, and nowhere in the package, serve every command."""

import json
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

from eval_core import InputError, Split
from eval_core.common.hashes import hash_ids, request_ids
from eval_core.ranking.batch import Batch
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.seen import Seen
from eval_core.ranking.shared_ranking import SharedRanking
from eval_core.readers.sources.fetched import frame_as_file
from eval_core.readers.sources.source import Source
from eval_core.tasks import Baseline, Count, Cut, Task
from eval_core.tasks.history import History
from tests.support import tastes
from tests.support.tastes import DATE, gate

TABLES = {"memo://log": tastes.events(), "memo://old": tastes.lists(right=10), "memo://new": tastes.lists()}
CONFIG = f"""
[log]
path = "memo://log"
[evaluation]
task = "daily"
most_items = 1
metrics = ["hit_rate@10"]
average = "request"
[models.old]
path = "memo://old"
trained_until = {DATE}
[models.new]
path = "memo://new"
trained_until = {DATE}
[gate]
max_gain = 2
"""


class Memo(Source):
    scheme = "memo"

    def files(self):
        return [frame_as_file(self.path, TABLES[self.path])] if self.path in TABLES else []


class Daily(Task):
    """A request for each day on which a user came."""

    name = "daily"
    title = "A list for each day's visit"
    counts = {"busy_days": Count("days have more than `most_items` items, and give no request")}  # noqa: RUF012
    occasion_sql = "epoch(time::date)"
    follows_seen = False
    keys = ("request", "user")

    most_items: int = 100

    def default_baselines(self, *, repeats_count):
        return ("busiest",)

    def cut(self, shard):
        rows = pl.DataFrame(shard.graded.columns).sort("user", "occasion", "item")
        is_busy = pl.len().over("user", "occasion") > self.most_items
        busy_days = rows.filter(is_busy).n_unique(["user", "occasion"])
        rows = rows.filter(~is_busy).with_columns(
            request=pl.struct("user", "occasion").rle_id().cast(pl.Int32)
        )
        user, day = rows.unique("request", maintain_order=True)["user", "occasion"].to_numpy().T
        history = shard.derived(History)
        batch = Batch(
            user_ids=shard.user_ids.gather(user),
            relevant=Pairs(rows["request"].to_numpy(), rows["item"].to_numpy(), len(user)),
            grade=rows["grade"].to_numpy(),
            seen=Seen.of(Pairs.none(len(user))),
            catalogue=shard.catalogue,
            request_ids=request_ids(hash_ids(shard.user_ids, shard.rules.salt)[user], day),
            user=user,
            day=history.day_of(rows["time"].to_numpy()),
        )
        return Cut(history.added_to(batch), {"busy_days": busy_days})


class Busiest(Baseline):
    name = "busiest"
    description = "the items with the most events ever"
    task = Daily

    def count(self, shard, task):
        events = shard.derived(History).everyone
        return csr_array(np.bincount(events.item, minlength=len(shard.catalogue.items))[None])

    def ranker(self, catalogue, counted):
        events = np.bincount(counted.pairs.item, counted.score, len(catalogue.items))
        return SharedRanking(events, catalogue)


def visits():
    """Each visit of the window as its user and its items, and the history's events by item."""
    items_by_visit, events_by_item = defaultdict(set), Counter()
    for user, item, day in tastes.events().rows():
        if str(day) >= DATE:
            items_by_visit[user, day].add(item)
        else:
            events_by_item[item] += 1
    return [(user, items) for (user, _), items in items_by_visit.items()], events_by_item


def test_the_night_the_gate_and_the_report_run_on_them(folder):
    folder.configure("batch_users = 200\n" + CONFIG)
    night = folder.run(DATE)
    assert not night.faults

    all_visits, events_by_item = visits()
    requests = [(user, *items) for user, items in all_visits if len(items) == 1]
    listed = set(TABLES["memo://new"].filter(pl.col("rank") <= 10)["user_id", "item_id"].rows())
    events = np.array(list(events_by_item.values()))
    chances = [
        np.clip((10 - (events > events_by_item[item]).sum()) / (events == events_by_item[item]).sum(), 0, 1)
        for _, item in requests
        if item in events_by_item
    ]
    values = dict(folder.sql("select model, value from headline").rows())
    assert values.keys() == {"old", "new", "busiest", "random"}
    assert values["new"] == pytest.approx(np.mean([request in listed for request in requests]))
    assert values["busiest"] == pytest.approx(np.sum(chances) / len(requests))
    assert folder.sql("select count, meaning from data_quality where name = 'busy_days'").rows() == [
        (len(all_visits) - len(requests), Daily.counts["busy_days"].meaning)
    ]

    verdict = gate(folder)
    assert verdict["verdict"] == "pass", verdict["reasons"]
    assert verdict["checks"][0]["candidate"] == pytest.approx(values["new"])
    assert gate(folder, model="old", baseline="new")["verdict"] == "fail"
    assert gate(folder, baseline="busiest")["checks"][0]["baseline"] == pytest.approx(values["busiest"])

    page = night.report.read_text(encoding="utf-8")
    for words in (Daily.title, Busiest.description):
        assert json.dumps(words)[1:-1] in page.replace("\\u0027", "'")
    assert "days have more than" in folder.command("check", "--date", DATE, "--verbose").stdout
    assert Split.from_configuration(folder.config, DATE).evaluate("new")["hit_rate@10"] == pytest.approx(
        values["new"]
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("most_items = 3", "the task 'user' does not use `most_items`"),
        ('task = "daily"\nmost_items = "few"', "evaluation.most_items is 'few'"),
        ('task = "daily"\nmost_item = 3', "Did you mean 'most_items'?"),
        ('baselines = ["busiest"]', "the task 'user' has no baseline 'busiest'"),
    ],
)
def test_its_settings_and_its_baseline_belong_to_the_task(folder, settings, words):
    folder.configure(f'[log]\npath = "memo://log"\n[evaluation]\n{settings}')
    assert words in " ".join(folder.command("check").stderr.split())


def test_no_class_replaces_a_built_in_one():
    with pytest.raises(InputError, match="which is the name of a built-in task"):
        type("Mine", (Task,), {"name": "user", "__module__": __name__})
    with pytest.raises(InputError, match="which is the name of a built-in baseline"):
        type("Mine", (Baseline,), {"name": "popular", "__module__": __name__})
