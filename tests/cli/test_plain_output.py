"""`run` and `gate` print the answer, one table, and one line for each kind of thing that needs attention."""

import datetime as dt
import re

import polars as pl
import pytest

from eval_core import evaluate
from eval_core.results.findings import NotableCount, Reversal, one_per_kind
from tests.support.project import Folder, nightrank
from tests.support.report import DATE, shop, user_id

HITS = {"third": 22, "first": 39, "fourth": 16, "second": 28, "fifth": 10, "lost": 30}
RUN = ("run", "--no-prefect", "--date", DATE)
pytestmark = pytest.mark.xdist_group("plain output")


def rows_of(table):
    return [re.split(r" {2,}", line.strip()) for line in table.splitlines() if "─" not in line]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Six models, of which one has no file. Three lack the list of the last user, and one of the last two."""
    folder = shop(Folder(tmp_path_factory.mktemp("six")), HITS, "[gate]\nmin_users = 10\n")
    for number, kept in ((0, 39), (2, 39), (3, 39), (4, 38)):
        file = folder.path / f"{number}/{DATE}.parquet"
        pl.read_parquet(file).head(kept).write_parquet(file)
    (folder.path / f"5/{DATE}.parquet").unlink()
    return folder


def test_run_gives_the_answer_one_table_and_a_line_for_each_kind(project):
    answer, table, findings = project.command(*RUN).stdout.strip().split("\n\n")
    assert answer.startswith("first is best: its ndcg@10 is 0.9750, 39.3% above that of second")
    header, best, second, *others, refused, scope = rows_of(table)
    assert header == ["model", "ndcg@10", "first leads by", "95% interval", "clearly"]
    assert (best, second[:3], second[-1]) == (["first", "0.9750"], ["second", "0.7000", "+39.3%"], "yes")
    assert [row[0] for row in others if row[0] in HITS] == ["third", "fourth", "fifth"]
    assert refused == ["lost", "refused"]
    assert scope[0].startswith(f"1 day from {DATE}: 40 users scored")
    [unserved] = [line for line in findings.splitlines() if "no list" in line]
    assert unserved == (
        "fifth: 2 scored users (5.0%) have no list and score 0. The same goes for third (1, or 2.5%), "
        "fourth (1, or 2.5%) and second (1, or 2.5%)."
    )


def test_verbose_has_every_metric_and_each_finding(project):
    brief = project.command(*RUN).stdout
    verbose = project.command(*RUN, "--verbose").stdout
    assert ("coverage@10" in brief, "coverage@10" in verbose) == (False, True)
    assert len(re.findall("no list and score", verbose)) == 4
    assert verbose.startswith(brief.rpartition("\n\n")[0])


def test_a_fault_of_an_earlier_date_is_told_with_that_date(project):
    printed = project.command(*RUN, "--until", "2024-03-11").stdout
    assert f"\n{DATE}: fifth: 2 scored users (5.0%) have no list" in printed


def test_the_gate_names_the_bounds_once_and_says_what_became_of_each_check(project):
    result = project.command("gate", "third", "--baseline", "first", "--date", DATE)
    words, table, cutoffs = result.stdout.strip().split("\n\n")
    header, check, *_ = rows_of(table)
    assert header == ["check", "candidate", "baseline", "change", "bounds", "margin", "users", "result"]
    label, candidate, baseline, change, bounds, margin, users, status = check
    assert (label, candidate, baseline, change) == ("ndcg@10", "0.5500", "0.9750", "-43.6%")
    assert (margin, users, status, result.exit_code) == ("-2.0%", "40", "fails", 3)
    assert f"The candidate's ndcg@10 is 43.6% worse ({bounds}): 0.5500 against 0.9750." in words
    assert "at least" not in result.stdout
    assert cutoffs == f"The models were trained until {DATE} 00:00 UTC."


def test_no_check_of_an_invalid_verdict_reads_as_passed(project):
    result = project.command("gate", "first", "--baseline", "second", "--date", DATE, "--max-gain", "0.1")
    assert (result.exit_code, "looks like a leak" in result.stdout) == (2, True)
    assert rows_of(result.stdout.split("\n\n")[1])[1][-1] == "not judged"


def test_an_interval_on_a_share_stays_between_0_and_1(folder):
    truth = folder.write("truth.csv", ["user,item", "ann,a", "bo,b"])
    first = folder.write("first.csv", ["user,item,rank", "ann,a,1", "bo,a,1"])
    second = folder.write("second.csv", ["user,item,rank", "ann,b,1", "bo,b,1"])
    printed = " ".join(nightrank("score", truth, first, second, "-m", "ndcg@10").stdout.split())
    assert "95% interval from 0.0000 0.0000 95% interval to 1.0000 1.0000" in printed
    assert "-1.0000 to +1.0000" in printed


def reversal(model, versus, candidates, is_clear):
    return Reversal(
        model=model,
        versus=versus,
        metric="ndcg@10",
        candidates=candidates,
        is_clear_in_full=True,
        is_clear_in_sample=is_clear,
        level="doubt" if is_clear else "routine",
    )


def test_reversals_become_one_line_that_cites_a_clear_one():
    noisy = [reversal("a", "b", "uniform:9", False), reversal("a", "b", "popular:9", False)]
    [summary] = one_per_kind([*noisy, reversal("b", "c", "popular:9", True)])
    assert (summary.level, summary.text) == (
        "doubt",
        "Sampling reverses the order of 2 pairs of models, 1 of them clearly: on ndcg@10, b is ahead of c over the "
        "full catalogue, but behind it among popular:9.",
    )
    [summary] = one_per_kind([*noisy, reversal("b", "c", "popular:9", False)])
    assert (summary.level, summary.text.endswith("each of those reversals may be noise.")) == (
        "routine",
        True,
    )


def test_the_largest_share_is_told_first_and_each_other_count_has_its_share():
    meaning = "scored users got the fallback"
    alike = [
        NotableCount(kind="users_on_fallback", model=name, count=count, out_of=whole, meaning=meaning)
        for name, count, whole in (("long", 40, 1000), ("short", 25, 100))
    ]
    [summary] = one_per_kind(alike)
    assert (
        summary.text
        == "short: 25 scored users (25.0%) got the fallback. The same goes for long (40, or 4.0%)."
    )


def test_equal_counts_are_told_once():
    meaning = "scored users got the fallback"
    alike = [
        NotableCount(kind="users_on_fallback", model=name, count=3, out_of=4, meaning=meaning)
        for name in "abc"
    ]
    [summary] = one_per_kind(alike)
    assert summary.text == "a: 3 scored users (75.0%) got the fallback. The same goes for b and c."


def test_python_prints_such_an_interval_within_bounds_too():
    result = evaluate({"ann": ["a"], "bo": ["a"]}, {"ann": ["a"], "bo": ["b"]}, ["ndcg@10"])
    assert result.summary["ci_high"][0] > 1  # The table keeps the plain t interval.
    assert re.search(r"0\.5000 +┆ 0\.0000 +┆ 1\.0000", repr(result))


def test_an_unclear_answer_gives_the_command_of_its_backtest(folder):
    printed = shop(folder, {"a": 30, "b": 27}).command(*RUN).stdout
    windows = int(re.search(r"A backtest of about (\d+) windows", printed)[1])
    first = DATE - dt.timedelta(days=windows - 1)
    assert f"\n  nightrank run --date {first} --until {DATE} --every 1d\n" in printed


def test_a_provisional_answer_gives_no_such_command(folder):
    shop(folder, {"a": 30, "b": 27}, days=1)
    folder.configure(folder.config.read_text().replace('"1d"', '"3d"'))
    printed = folder.command(*RUN).stdout
    assert "a leads, but not clearly" in printed
    assert "nightrank run" not in printed


@pytest.mark.parametrize(
    ("new_users", "remedy"), [(True, "enough of those who have a history"), (False, "output is whole")]
)
def test_serving_too_few_says_whether_only_new_users_are_missed(folder, new_users, remedy):
    shop(folder, {"personal": 36, "general": 30}, "[gate]\nmin_users = 10\n")
    lists = folder.path / f"0/{DATE}.parquet"
    pl.read_parquet(lists).head(36).write_parquet(lists)
    if new_users:
        is_missed = pl.col("user_id").is_in([user_id(number) for number in range(36, 40)])
        log = pl.read_csv(folder.path / "log.csv")
        folder.write("log.csv", log.filter(~(is_missed & (pl.col("item_id") == "old"))))
    result = folder.command("gate", "personal", "--baseline", "general", "--date", DATE)
    assert (result.exit_code, remedy in result.stdout, "passes" in result.stdout) == (3, True, False)
    assert "set min_served = 0.9 under [gate]" in result.stdout


def test_serving_too_few_is_told_once_and_its_advice_holds_for_every_window(folder):
    shop(folder, {"personal": 55, "general": 48}, "[gate]\nmin_users = 10\nwindows = 2\n", users=100)
    next_day = DATE + dt.timedelta(days=1)
    for date, kept in ((DATE, 55), (next_day, 90)):
        lists = folder.path / f"0/{date}.parquet"
        pl.read_parquet(lists).head(kept).write_parquet(lists)
    gate = ("gate", "personal", "--baseline", "general", "--date", next_day)
    [reason] = [line for line in folder.command(*gate).stdout.splitlines() if "min_served" in line]
    assert f"serves 55 users on {DATE}, and the baseline 100" in reason
    assert "2 of the 2 windows" in reason
    advised = re.search(r"min_served = [\d.]+", reason)[0]
    folder.configure(folder.config.read_text().replace("[gate]", f"[gate]\n{advised}"))
    assert (advised, folder.command(*gate).exit_code) == ("min_served = 0.55", 0)


def test_identical_lists_show_no_bounds(project):
    copy = ("--path", project.path / f"1/{DATE}.parquet", "--trained-until", DATE, "--date", DATE)
    printed = project.command("gate", "copy", "--baseline", "first", *copy).stdout
    assert rows_of(printed.split("\n\n")[1])[1][4:] == ["same lists", "-2.0%", "40", "passes"]


def test_a_misspelt_recipe_gets_the_nearest_name(folder):
    folder.write("misspelt.py", ["def trending(history): ..."])
    result = shop(folder, {}, '[models.mine]\nrecipe = "misspelt:trendng"\n').command("check", "--date", DATE)
    assert "is not in the module 'misspelt'. Did you mean 'trending'?" in result.stderr
