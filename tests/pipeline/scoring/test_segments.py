"""Segments and the measures beyond accuracy, against plain Python."""

import math
from collections import Counter
from statistics import fmean

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

from tests.support import small_log
from tests.support.project import Folder
from tests.support.small_log import DATE

pytestmark = pytest.mark.usefixtures("both_ways")

COUNTRY = {str(user): ["de", "fr", ""][user % 3] for user in range(150)}
SEGMENTS = '[segments]\nattributes = "users.csv"\n'


def run(folder, top=""):
    folder.write(
        "users.csv",
        ["user_id,country,email", *(f"{user},{country},{user}@shop" for user, country in COUNTRY.items())],
    )
    small_log.write(folder, SEGMENTS).configure(top + folder.config.read_text()).run(DATE)
    return folder


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return run(Folder(tmp_path_factory.mktemp("segments")))


@pytest.fixture(scope="module")
def split():
    return small_log.Split()


def published(project, metric):
    rows = project.sql(f"from metrics where model = 'mine' and candidates = 'full' and metric = '{metric}'")
    return {row["segment"]: row for row in rows.rows(named=True)}


def activity(items):
    return "cold" if not items else "light" if items < 5 else "medium" if items < 20 else "heavy"


@pytest.mark.parametrize("metric", ["ndcg@10", "map@10", "hit_rate@10"])
def test_every_segment_equals_brute_force(project, split, metric):
    expected = {}
    for user, value in split.values(metric).items():
        for segment in (
            "all",
            f"activity={activity(len(split.history[user]))}",
            f"country={COUNTRY.get(user) or '(none)'}",
        ):
            expected.setdefault(segment, []).append(value)
    scores = sorted((split.popularity[item] for item in split.catalogue), reverse=True)
    head = {
        item
        for item in split.catalogue
        if sum(score > split.popularity[item] for score in scores) < len(scores) / 5
    }
    old = set().union(*split.history.values())
    for name, items in {"head": head, "tail": old - head, "new": split.catalogue - old}.items():
        expected[f"popularity={name}"] = list(split.values(metric, items).values())

    found = published(project, metric)
    assert len(expected) == 11
    assert len(expected.pop("popularity=new")) == 4  # too few users to publish
    assert {segment: row["users"] for segment, row in found.items()} == {
        name: len(user_values) for name, user_values in expected.items()
    }
    for segment, user_values in expected.items():
        high = fmean(user_values) + stats.t.ppf(0.975, len(user_values) - 1) * stats.sem(user_values)
        assert (found[segment]["value"], found[segment]["ci_high"]) == pytest.approx(
            (fmean(user_values), high)
        ), segment


def test_measures_beyond_accuracy_equal_their_definitions(project, split):
    tops = list(filter(None, (split.ranking(user)[:10] for user in split.relevant)))
    shown = Counter(item for top in tops for item in top)
    counts = [shown[item] for item in split.catalogue]
    expected = {
        "coverage@10": fmean(count > 0 for count in counts),
        "gini@10": fmean(abs(one - other) for one in counts for other in counts) / (2 * fmean(counts)),
        "average_popularity@10": fmean(fmean(split.popularity[item] for item in top) for top in tops),
        "novelty@10": fmean(
            fmean(-math.log2(max(split.popularity[item], 1) / split.recent_users) for item in top)
            for top in tops
        ),
    }
    assert {metric: published(project, metric)["all"]["value"] for metric in expected} == pytest.approx(
        expected
    )


def test_ndcg_by_k(project, split):
    curve = dict(project.sql("select k, value from ndcg_by_k where model = 'mine'").rows())
    assert curve == pytest.approx(
        {k: fmean(split.values(f"ndcg@{k}").values()) for k in (1, 2, 3, 5, 10, 20, 50, 100)}
    )


def test_the_batch_size_changes_no_table(project, folder):
    run(folder, "batch_users = 17\n")
    assert len(list(folder.warehouse.glob("runs/*/*/per_user/values/*"))) > 4
    for table in ("metrics", "comparisons", "data_quality", "user_metrics", "relevance", "ndcg_by_k"):
        assert_frame_equal(
            *(side.sql(f"from {table} order by all") for side in (project, folder)), abs_tol=1e-9
        )


def test_a_user_with_two_sets_of_attributes_is_refused(folder):
    folder.write("users.csv", ["user_id,country", "1,de", "2,de", "1,de", "1,fr"])
    assert "users.csv, line 5" in small_log.write(folder, SEGMENTS).run(DATE).faults[0]


def test_changes_add_up_to_the_change_in_the_headline(folder):
    run(folder).write("recs/2024-03-09.parquet", small_log.lists(seed=1))
    folder.run("2024-03-09")
    before, after = folder.sql("select value from headline where model = 'mine' order by date").to_series()
    changes = folder.sql("from changes where model = 'mine'").with_columns(
        total=pl.col("mix") + pl.col("within")
    )
    assert dict(changes["dimension", "total"].rows()) == pytest.approx(
        dict.fromkeys(["activity", "country"], after - before)
    )


def test_attribute_columns_that_clash_are_empty_or_are_nested(folder):
    columns = {"Activity": "a", "user_activity": "b", "empty": None, "tags": [["c"]] * len(COUNTRY)}
    folder.write("users.parquet", pl.DataFrame({"user_id": list(COUNTRY), **columns}))
    small_log.write(folder, SEGMENTS.replace("csv", "parquet")).run(DATE)
    by_segment = {
        name
        for name in published(folder, "ndcg@10")
        if not name.startswith(("all", "activity", "popularity"))
    }
    assert by_segment == {
        "user_activity=a",
        "user_activity=(none)",
        "user_user_activity=b",
        "user_user_activity=(none)",
    }
