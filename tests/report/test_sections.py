"""The numbers and sentences behind the sections."""

import datetime as dt
from dataclasses import replace

import polars as pl
import pytest

from eval_core.configuration import read_configuration
from eval_core.pipeline.inspecting.stored_run import diff_models
from eval_core.pipeline.night.nightly import dates_between
from eval_core.report.causes import possible_causes
from eval_core.report.movement import changes
from eval_core.report.moves import Move
from eval_core.report.published_rows import read_published
from eval_core.results.view import Frames
from tests.support import task_logs
from tests.support.report import (
    ATTRIBUTES,
    CONFIG,
    DATE,
    LOG_COLUMNS,
    Page,
    label,
    random_shop,
    shop,
    user_id,
)

DAYS = dates_between(DATE, DATE + dt.timedelta(days=2))


def test_a_fall_over_the_whole_span_that_comes_from_the_mix_is_called_that(folder):
    shop(folder, {"mine": 20}, ATTRIBUTES, days=3)
    label(folder, ["served"] * 20 + ["missed"] * 20)
    is_absent = pl.col("user_id").is_in(list(map(user_id, range(20, 35)))) & (pl.col("time") == str(DATE))
    folder.write("log.csv", pl.read_csv(folder.path / "log.csv").filter(~is_absent))
    folder.run(*DAYS)
    page = Page(folder)
    whole, last = (since["models"]["mine"] for since in page.data["changes"])
    assert last["lead"] == "The ndcg@10 of mine is the same as on 2024-03-11."
    assert whole["lead"] == (
        "The ndcg@10 of mine has fallen 37.5% since 2024-03-10. All of the fall comes from a different mix of users."
    )
    assert whole["summary"] == "The model scored 0.8000 on 2024-03-10 and 0.5000 on 2024-03-12 (-0.3000)."
    assert whole["evidence"].startswith("With users grouped by group, -0.3000 comes from segments growing")
    assert whole["ruled_out"].endswith("any one item and the age of the training data.")
    assert {row["segment"]: (row["share_before"], row["share_after"]) for row in whole["segments"]} == {
        "group: served": (0.8, 0.5),
        "group: missed": (0.2, 0.5),
    }
    # Each item was one hit among 25 users on the first date, or among 40 on the last.
    assert [(row["before"], row["after"]) for row in whole["items"]] == [(0.04, 0)] * 5 + [(0, 0.025)] * 5
    assert page.data["alert"].endswith(
        "7 earlier dates are complete and measured in the same way. So far there are 2."
    )


def test_a_cause_is_named_only_where_one_part_stands_out(folder):
    """Each date has 400 users of its own. A quarter take the item "star", and the first 120 live in the north."""
    misses_by_model = {
        "regional": (lambda user: False, lambda user: user < 120),
        "mended": (lambda user: user < 120, lambda user: user < 20),
        "starless": (lambda user: False, lambda user: user % 4 == 0),
        "spread": (lambda user: False, lambda user: user % 3 == 0),
        "cut": (lambda user: False, lambda user: False),
        "noisy": (lambda user: user < 10, lambda user: user < 12),
    }
    items = ["star" if user % 4 == 0 else f"item-{user % 50}" for user in range(400)]
    events = [("earlier", "old", DATE - dt.timedelta(days=1))]
    for day, date in enumerate(DAYS[:2]):
        ids = [user_id(400 * day + user) for user in range(400)]
        events += [(user, item, date) for user, item in zip(ids, items, strict=True)]
        for model, misses in misses_by_model.items():
            listed = ["old" if misses[day](user) else items[user] for user in range(400)]
            folder.write(f"{model}/{date}.csv", pl.DataFrame({"user_id": ids, "item_id": listed, "rank": 1}))
    cut = f"cut/{DAYS[1]}.csv"
    folder.write(cut, pl.read_csv(folder.path / cut).head(300))
    folder.write("log.csv", pl.DataFrame(events, LOG_COLUMNS, orient="row"))
    label(folder, (["north"] * 120 + ["south"] * 280) * 2)
    tables = "".join(f'[models.{model}]\npath = "{model}/{{date}}.csv"\n' for model in misses_by_model)
    assert not folder.configure(CONFIG + ATTRIBUTES + tables).run(*DAYS[:2]).faults
    moves = Page(folder).data["changes"][0]["models"]
    assert {model: moves[model]["lead"].partition("2024-03-10. ")[2] for model in misses_by_model} == {
        "regional": "All of the fall comes from the segment “group: north”.",
        "mended": "All of the rise comes from the segment “group: north”.",
        "starless": "All of the fall comes from the item star.",
        "cut": "All of the fall comes from more missing lists.",
        "spread": "The cause is unknown.",
        "noisy": "The fall may be noise, so no cause is named.",
    }
    assert (
        "scored 1.0000 before and 0.0000 after. That accounts for -0.3000." in moves["regional"]["evidence"]
    )
    assert moves["cut"]["evidence"].endswith("from 0.0% to 25.0%. That accounts for about -0.2500.")
    assert moves["starless"]["evidence"].endswith("0.2500 before and 0.0000 after (-0.2500).")
    assert "the mix of users, any one small segment, any one item" in moves["spread"]["ruled_out"]
    assert (moves["noisy"]["ruled_out"], moves["mended"]["is_clearly_worse"]) == (None, False)


@pytest.mark.parametrize("average", ["user", "request"])
def test_the_parts_of_a_change_add_up_and_a_pair_reads_as_in_diff(folder, average):
    folder.write("mine.csv", ["item_id,rank", "d,1", "a,2"])
    settings = f'task = "next_item"\nrequests = "all"\nseen = "keep"\nwindow = "3d"\naverage = "{average}"'
    model = '[models.mine]\npath = "mine.csv"\ntrained_until = 2024-03-08\n'
    random_shop(folder, task_logs.random_log(0, events=1500, users=12), settings, model).run(*DAYS[::2])
    page = Page(folder)
    change = page.data["changes"][0]["models"]["mine"]
    assert sum(row["mix"] + row["within"] for row in change["segments"]) == pytest.approx(
        change["after"] - change["before"], abs=1e-6
    )
    stored = folder.sql("select change from changes where model = 'mine'").item()
    assert stored == pytest.approx(change["after"] - change["before"], abs=1e-6)
    assert "The age of the model's training data went from 2 days to 4 days." in change["context"]
    assert any("choices that were repeats went from" in sentence for sentence in change["context"])
    for pair in page.day["pairs"]:
        _, diff = diff_models(read_configuration(folder.config), *pair["models"], None)
        assert list(filter(None, [pair["gap"], *pair["reasons"], pair["overlap"]])) == diff.findings
        assert pair["metrics"]["ndcg@3"][:3] == pytest.approx(
            diff.segments["difference", "ci_low", "ci_high"].row(0)
        )
        assert pair["items"][0][-1] == pytest.approx(diff.items["difference"][0])


def test_a_segment_where_another_model_leads_is_pointed_out(folder):
    shop(folder, {"mine": 120}, ATTRIBUTES, users=160)
    label(folder, ["served"] * 120 + ["missed"] * 40)
    folder.run(DATE)
    assert Page(folder).day["segments"]["upsets"] == [
        "On ndcg@10, popular clearly beats mine in the segment “group: missed”."
    ]


def test_a_users_model_named_like_a_baseline_is_a_model(folder):
    shop(folder, {"repeat": 36}).run(DATE)
    page = Page(folder)
    assert [model["name"] for model in page.data["models"] if model["baseline"]] == ["popular", "random"]
    assert page.answer["advice"] == "Of these models, repeat is the one to ship, once the gate passes it."


def test_a_part_that_is_only_large_is_not_named_as_the_cause(folder):
    """The impressions hold nine tenths of what the model earns, on both dates."""
    shop(folder, {"mine": 40}, "[segments]\nenabled = false\n").run(*DAYS[:2])
    rows = read_published(folder.warehouse, None)
    earlier, later = rows.runs

    def scoring(run, value, from_rewarded):
        exposure = pl.DataFrame({"model": "mine", "versus": None, "metric_from_rewarded": from_rewarded})
        metrics = run.results.metrics.with_columns(value=value, ci_high=value + 0.01)
        tables = Frames({**run.results.tables.by_name, "metrics": metrics, "exposure": exposure})
        return replace(run, results=replace(run.results, tables=tables))

    def explained(from_rewarded):
        runs = [scoring(earlier, 1.0, 0.9), scoring(later, 0.5, from_rewarded)]
        return changes(replace(rows, runs=runs))[0]["models"]["mine"]

    assert explained(0.42)["lead"].endswith(
        "Most of the fall comes from clicks on the lists that were served."
    )
    in_proportion = explained(0.45)
    assert in_proportion["lead"].endswith("The cause is unknown.")
    assert in_proportion["evidence"].startswith("Most of the change (-0.4500) lies in clicks")
    assert "clicks" not in in_proportion["ruled_out"]

    # Nor is an item that vanishes, if another of its size appears.
    move = Move("mine", scoring(earlier, 0.8, None), scoring(later, 0.6, None))
    gone = {"item_id": "gone", "title": None, "before": 0.3, "after": 0.0}
    new = {"item_id": "new", "title": None, "before": 0.0, "after": 0.2}
    assert [possible_causes(move, [], items)[0].explains for items in ([gone], [gone, new])] == [True, False]
