"""A run that scores few of its window's users says so first, in `run`, in `check` and on the page."""

import datetime as dt
import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from eval_core.engine.quality import quality_rows
from eval_core.report.glossary import without_keys
from eval_core.results.view import Frames, Results
from eval_core.tasks.user import User
from tests.support.project import nightrank
from tests.support.report import Page

DATE = "2026-03-03"
SAMPLES = sorted((Path(__file__).parents[2] / "data").glob("*/*.toml"))


def write_log(folder, columns, evaluation=""):
    """On each of three days, each of 40 users orders two new items. User 0 stands out in every column."""
    rows = [
        {
            "user": user,
            "login": user if user == 0 else None,
            "item": f"{day}-{(user + line) % 7}",
            "staple": f"{day}-{line}" if user == 0 else f"milk-{line}",
            "time": dt.datetime(2026, 3, day, 12, line * (user == 0)),
            "scanned": dt.datetime(2026, 3, day, 12, line * (user > 0)),
            "invoice": f"{day}-{user}",
            "returned": int(user == 0),
        }
        for day in (1, 2, 3)
        for user in range(40)
        for line in (0, 1)
    ]
    folder.write("log.csv", pl.DataFrame(rows))
    roles = ", ".join(f'{role} = "{column}"' for role, column in ({"value": ""} | columns).items())
    folder.configure(
        f'[log]\npath = "log.csv"\ncolumns = {{ {roles} }}\n[evaluation]\nwindow = "1d"\n{evaluation}'
    )


def first_line(result):
    assert result.exit_code == 0, result.output
    return result.stdout.splitlines()[0]


ONE_OF_40 = "The scores rest on only 1 of the window's 40 users (2.5%). The main cause is "


@pytest.mark.parametrize(
    ("columns", "evaluation", "cause", "remedy"),
    [
        (
            {"value": "returned"},
            "",
            ONE_OF_40 + "the relevance rule. 78 user-item pairs (97.5%)",
            "[relevance]",
        ),
        (
            {"item": "staple"},
            "",
            ONE_OF_40 + "the removal of items that users had seen before. 78 relevant items (97.5%)",
            '`seen` to "keep"',
        ),
        (
            {"session": "invoice"},
            'task = "next_item"',
            ONE_OF_40 + "users or sessions",
            "remove the `session`",
        ),
        ({"time": "scanned"}, 'task = "related_items"', ONE_OF_40 + "small baskets", "`session_gap`"),
        (
            {"item": "staple"},
            'task = "next_item"\nseen = "keep"',
            ONE_OF_40 + "reloads",
            '`reloads` to "keep"',
        ),
        (
            {"user": "login"},
            "",
            "Most of the log is left out, so the scores rest on only 1 user.",
            "`user` column",
        ),
    ],
)
def test_few_scored_users_are_told_first_with_cause_and_remedy(folder, columns, evaluation, cause, remedy):
    write_log(folder, columns, evaluation)
    warning = first_line(folder.command("run", "--no-prefect", "--date", DATE))
    assert cause in warning
    assert remedy in warning
    assert first_line(folder.command("check", "--date", DATE)) == warning
    assert Page(folder).day["notices"][0]["text"] == without_keys(warning)


@pytest.mark.parametrize(("sound_day", "opening"), [(2, f"{DATE}: "), (3, "2026-03-02: "), (1, "")])
def test_a_backfill_names_the_date_that_it_warns_of_unless_all_are_alike(folder, sound_day, opening):
    write_log(folder, {"value": "returned"})
    log = pl.read_csv(folder.path / "log.csv", try_parse_dates=True)
    is_sound = pl.col("time").dt.day() == sound_day
    folder.write("log.csv", log.with_columns(returned=pl.when(is_sound).then(1).otherwise("returned")))
    result = folder.command("run", "--no-prefect", "--date", "2026-03-02", "--until", DATE)
    assert first_line(result).startswith(opening + ONE_OF_40)
    assert result.stdout.count("The scores rest on only") == 1


def test_a_run_without_a_task_or_the_later_counts_is_still_told():
    def few_scored(counts, **task):
        facts = {"models": [], "configuration": "{}", "main_metric": "ndcg@10", "incomplete_because": None}
        source = Frames({"data_quality": quality_rows({None: counts}, User())})
        return Results.of_run(facts | task, source).few_scored

    assert few_scored({"users": 5}) is None
    counts = {"users": 1, "users_with_nothing_relevant": 39, "window_pairs": 80, "pairs_not_relevant": 78}
    assert str(few_scored(counts, task=None)).startswith(ONE_OF_40)
    assert (
        str(few_scored(counts, task="no_longer_there"))
        == "The scores rest on only 1 of the window's 40 users (2.5%)."
    )


@pytest.mark.parametrize("config", SAMPLES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_the_samples_get_no_warning(config, tmp_path):
    copy = shutil.copytree(config.parent, tmp_path / "sample", ignore=shutil.ignore_patterns("warehouse"))
    assert first_line(nightrank("check", "-c", copy / config.name)).startswith("Ready to run: ")


def test_json_output_stays_json_and_the_warning_goes_beside_it(folder):
    write_log(folder, {"user": "user", "item": "item", "time": "time", "value": "returned"})
    result = folder.command("run", "--no-prefect", "--date", DATE, "--json")
    assert json.loads(result.stdout)
    assert "The scores rest on only 1 of the window's 40 users" in result.stderr
