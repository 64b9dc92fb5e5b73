"""Every kind of model in a run, and what a broken one does to it."""

import numpy as np
import polars as pl
import pytest

from eval_core import Factors, evaluate
from tests.support import small_log
from tests.support.small_log import CUTOFF, DATE, LOG, RULE, Split, events, lists

random = np.random.default_rng(1)
VECTORS = {
    "user_ids": np.arange(100),
    "user_factors": random.normal(size=(100, 4)),
    "item_ids": np.arange(110),
    "item_factors": random.normal(size=(110, 4)),
}
FIXED = f"trained_until = {DATE}\n"


def values(folder, model, candidates="full"):
    where = f"model = '{model}' and candidates = '{candidates}' and segment = 'all' and metric = 'ndcg@10'"
    return folder.sql(f"select value from metrics where {where}").to_series().to_list()


def stored(folder):
    return {file: file.read_bytes() for file in folder.warehouse.rglob("*") if file.is_file()}


def test_factors_and_functions_score_as_in_python(folder):
    np.savez(folder.path / "als-2024-03-01.npz", **VECTORS)
    np.savez(folder.path / "als-2024-03-11.npz", **VECTORS | {"user_factors": -VECTORS["user_factors"]})
    folder.write(
        "by_number.py",
        ["def score(users, items):", "    return [[-int(item) for item in items]] * len(users)"],
    )
    more = '[models.als]\npath = "als-{trained}.npz"\nfallback = "popular"\n'
    more += f'[models.f]\nscorer = "by_number:score"\n{FIXED}'
    assert small_log.write(folder, more).run(DATE).faults == []

    truth, history = folder.sql("from relevance"), events().filter(pl.col("time") < CUTOFF)
    options = {"seen": history, "catalogue": sorted(Split().catalogue), "metrics": ["ndcg@10"]}
    als = evaluate(Factors(**VECTORS), truth, fallback="popular", sampled=["uniform:100"], **options).summary[
        "value"
    ]
    assert values(folder, "als") + values(folder, "als", "uniform:100") == pytest.approx(
        als.to_list(), abs=2e-3
    )
    function = evaluate(lambda users, items: np.tile(-items.astype(int), (len(users), 1)), truth, **options)
    assert values(folder, "f") == pytest.approx([function["ndcg@10"]])
    assert values(folder, "f", "uniform:100") == []


BROKEN = {
    "missing file": ('path = "absent/{date}.csv"', "no such file"),
    "missing column": (f'path = "columns.csv"\n{FIXED}', "item"),
    "trained past the date": (
        'path = "recs/2024-03-10.parquet"\ntrained_until = 2024-03-10T00:00:01',
        "past the date",
    ),
    "only later files": ('path = "late-{trained}.csv"', "no such file is dated 2024-03-10 or earlier"),
    "other users": (f'path = "late-2024-03-11.csv"\n{FIXED}', "share no user"),
    "a function that fails": (f'scorer = "failing:score"\n{FIXED}', "NaN"),
    "no such module": (f'scorer = "absent:score"\n{FIXED}', "needs the module 'absent'"),
}


@pytest.mark.parametrize(("settings", "cause"), BROKEN.values(), ids=BROKEN)
def test_a_broken_model_changes_nothing_alone_and_stops_no_other(folder, settings, cause):
    folder.write("columns.csv", ["user_id,rank", "1,1"])
    folder.write("late-2024-03-11.csv", ["user_id,item_id,rank", "nobody,1,1"])
    folder.write(
        "failing.py", ["def score(users, items):", "    return [[float('nan')] * len(items)] * len(users)"]
    )
    night = small_log.write(folder).configure(f"{LOG}{RULE}[models.broken]\n{settings}").run(DATE)
    assert cause in night.faults[0]
    assert not folder.warehouse.exists()

    night = small_log.write(folder, f"[models.broken]\n{settings}").run(DATE)
    assert cause in night.faults[0]
    assert set(folder.sql("select model from metrics union select versus from comparisons")["model"]) == {
        "mine",
        "popular",
        "random",
    }


def test_an_empty_window_leaves_the_warehouse_as_it_was(folder):
    small_log.write(folder).run(DATE)
    before = stored(folder)
    folder.write("log.parquet", pl.concat([events(), events().head(3)]))
    folder.write("recs/2025-01-01.parquet", lists())
    assert "is empty" in folder.run("2025-01-01").faults[0]
    assert stored(folder) == before


def test_changed_inputs_make_a_revision_and_changed_meaning_a_series(folder):
    small_log.write(folder).run(DATE)
    assert folder.run(DATE).unchanged == [DATE]
    folder.write(f"recs/{DATE}.parquet", lists(seed=1))
    folder.run(DATE)
    small_log.write(folder, '[evaluation]\nwindow = "1w"\nseen = "exclude"\nmetrics = ["mrr@5"]').run(DATE)
    small_log.write(folder, '[evaluation]\nseen = "keep"').run(DATE)
    first, second, third, fourth = folder.sql("select definition from runs order by revision").to_series()
    assert first == second == third != fourth
    assert folder.sql("select distinct run_id from metrics").item() == f"{DATE}.4"
    assert folder.sql("select count(distinct run_id) from metric_revisions").item() == 4


def test_a_model_is_not_expected_outside_its_dates(folder):
    night = small_log.write(folder, '[models.later]\npath = "absent/{date}.csv"\nfrom = 2024-03-11').run(DATE)
    assert (night.faults, values(folder, "later")) == ([], [])


def test_one_file_of_many_dates_is_filtered_by_date(folder):
    both = pl.concat([lists().with_columns(date=DATE), lists(seed=1).with_columns(date=DATE.replace(day=11))])
    folder.write("all.parquet", both)
    small_log.write(folder, '[models.same]\npath = "all.parquet"\nwhere = "date = \'{date}\'"').run(DATE)
    assert values(folder, "same") == values(folder, "mine")


@pytest.fixture
def scored_sets(folder):
    """Exported candidate sets, scored by a model that is also configured as a ranking of everything."""
    everything = (
        events()
        .select("user_id")
        .unique()
        .join(events().select("item_id").unique(), how="cross")
        .sort(pl.col("user_id").cast(int), "item_id")
    )
    everything = everything.with_columns(score=np.random.default_rng(4).random(len(everything)))
    folder.write("whole.parquet", everything)
    small_log.write(folder, '[evaluation]\nseen = "keep"')
    assert (
        folder.command(
            "export", "candidates", folder.path / "sets.csv", "--date", DATE, "--candidates", "popular:9"
        ).exit_code
        == 0
    )
    sets = pl.read_csv(folder.path / "sets.csv", infer_schema=False)
    assert sets.columns == ["user_id", "item_id"]
    assert sets.equals(sets.sort(pl.col("user_id").cast(int), "item_id"))
    return sets.join(everything, ["user_id", "item_id"])


def run_sets(folder, sets, declaration):
    folder.write("sets.parquet", sets)
    models = f'[models.whole]\npath = "whole.parquet"\n{FIXED}[models.pairs]\npath = "sets.parquet"\n{FIXED}'
    return small_log.write(folder, f'[evaluation]\nseen = "keep"\n{models}{declaration}').run(DATE).faults


def test_scored_candidates_get_the_sampled_result_of_the_whole_model_and_no_other(folder, scored_sets):
    assert run_sets(folder, scored_sets, 'candidates = "popular:9"') == []
    assert values(folder, "pairs", "popular:9") == pytest.approx(values(folder, "whole", "popular:9"))
    assert folder.sql("select distinct candidates from metrics where model = 'pairs'").item() == "popular:9"
    assert run_sets(folder, scored_sets, 'candidates = "ours"') == []
    assert values(folder, "pairs", "ours") == pytest.approx(
        [folder.sql("from metric_revisions where model = 'pairs'")["value"][0]]
    )


def test_undeclared_candidates_are_refused_as_a_ranking(folder, scored_sets):
    assert "holds scored candidates" in run_sets(folder, scored_sets, "")[0]
    assert "holds scored candidates" in folder.command("check", "--date", DATE).stderr
    # These sets were drawn with seen items kept, so they hold seen negatives and seen positives.
    newcomers = pl.DataFrame(
        {"user_id": [f"new{n}" for n in range(50)], "item_id": "0", "time": CUTOFF, "event": "buy"}
    )
    folder.write("log.parquet", pl.concat([events(), newcomers]))
    extra = newcomers.select("user_id").join(
        pl.DataFrame({"item_id": list("0123456789"), "score": 0.5}), how="cross"
    )
    folder.write("sets.parquet", pl.concat([scored_sets, extra]))
    folder.configure(f'{LOG}{RULE}[models.pairs]\npath = "sets.parquet"\n{FIXED}')
    assert "relevant items and 9 other items" in folder.run(DATE).faults[0]


def test_leaving_out_negatives_gains_nothing(folder, scored_sets):
    run_sets(folder, scored_sets, 'candidates = "popular:9"')
    [honest] = values(folder, "pairs", "popular:9")
    negatives = scored_sets.join(folder.sql("from relevance"), ["user_id", "item_id"], "anti").sort(
        "score", descending=True
    )
    run_sets(
        folder, scored_sets.join(negatives[:3], ["user_id", "item_id"], "anti"), 'candidates = "popular:9"'
    )
    assert values(folder, "pairs", "popular:9")[0] <= honest + 1e-12
    faults = run_sets(
        folder, scored_sets.join(negatives[:200], ["user_id", "item_id"], "anti"), 'candidates = "popular:9"'
    )
    assert "fewer negatives" in faults[0]


def test_a_few_spoilt_sets_do_not_hide_the_others(folder, scored_sets):
    spoilt = scored_sets.filter(
        ~(pl.col("user_id").is_first_distinct() & pl.col("user_id").str.ends_with("7"))
    )
    assert "relevant items and 9 other items" in run_sets(folder, spoilt, "")[0]


def test_a_top_k_that_mostly_holds_every_relevant_item_is_no_candidate_set(folder):
    users = pl.DataFrame({"user_id": range(200)})
    folder.write("log.parquet", users.with_columns(item_id="user_id", time=CUTOFF))
    ranks = users.join(pl.DataFrame({"rank": range(10)}), how="cross")
    missed = (pl.col("user_id") < 20) * 50
    folder.write(
        "good.parquet", ranks.with_columns(item_id=(pl.col("user_id") + pl.col("rank") + missed) % 200)
    )
    assert folder.configure(f'{LOG}[models.good]\npath = "good.parquet"\n{FIXED}').run(DATE).faults == []


@pytest.mark.parametrize(("exported", "other"), [("popular:9", "uniform:9"), ("uniform:9", "popular:9")])
def test_sets_of_another_kind_than_declared_are_refused(folder, exported, other):
    long_tail = (np.random.default_rng(0).random(len(events())) ** 6 * 400).astype(int)
    folder.write("log.parquet", events().with_columns(item_id=long_tail))
    sets = folder.path / "sets.parquet"
    folder.configure(LOG + RULE).command(
        "export", "candidates", sets, "--date", DATE, "--candidates", exported
    )
    folder.write("sets.parquet", pl.read_parquet(sets).with_columns(score=1.0))
    declared = f'{LOG}{RULE}[models.pairs]\npath = "sets.parquet"\n{FIXED}candidates = '
    assert f"does not hold {other} sets" in folder.configure(f'{declared}"{other}"').run(DATE).faults[0]
    assert folder.configure(f'{declared}"{exported}"').run(DATE).faults == []


def test_a_date_outside_the_log_is_blamed_before_its_missing_models(folder):
    assert "the log runs from" in small_log.write(folder).run("2020-01-01").faults[0]


def test_an_export_never_replaces_a_models_output(folder):
    result = small_log.write(folder).command("export", "history", folder.path / f"recs/{DATE}.parquet")
    assert result.exit_code == 2
    assert pl.read_parquet(folder.path / f"recs/{DATE}.parquet").equals(lists())


def test_swapped_partitions_are_a_changed_output(folder):
    model = f'[models.live]\npath = "variants"\nwhere = "variant = \'a\'"\n{FIXED}'
    for first, second in ("ba", "ab"):
        folder.write(f"variants/variant={first}/0.parquet", lists())
        folder.write(f"variants/variant={second}/0.parquet", lists(seed=1))
        small_log.write(folder, model).run(DATE)
    assert values(folder, "live") == values(folder, "mine")
