"""`check`, `explain` and `export history`."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support import small_log
from tests.support.small_log import CUTOFF, DATE, Split, events


def test_check_shows_how_inputs_are_read_and_writes_nothing(folder):
    result = small_log.write(folder).command("check", "--date", DATE)
    assert result.exit_code == 0
    users = Split().relevant.keys()
    unserved = len(users - set(small_log.lists()["user_id"]))
    assert result.stdout.startswith(
        f"Ready to run: 1 model can be scored on {len(users)} users. 1 thing needs a look.\n"
    )
    for fact in (
        "item = item_id",
        "refund = 0 (not in the rule)",
        f"mine {len(users) - unserved} 0 {unserved} lists: user=user_id, item=item_id, rank=rank",
        f"Needs a look: mine: {unserved} scored users",
        "set under [gate]: windows = ",
        'set `seen` to "keep"',
    ):
        assert fact in " ".join(result.stdout.split())
    verbose = folder.command("check", "--date", DATE, "--verbose").stdout
    assert verbose.startswith(result.stdout)
    for fact in ("were served by the model itself", "counts as seen", "margin for one window"):
        assert (fact in verbose, fact in result.stdout) == (True, False)
    assert not folder.warehouse.exists()


def explain(folder, user, model):
    result = folder.command("explain", user, "--model", model, "--date", DATE, "-m", "ndcg@3")
    return [" ".join(line.split()) for line in (result.stdout + result.stderr).splitlines()]


@pytest.fixture
def tiny(folder):
    log = ["u,old,01,5", "v,top,01,5", "u,a,10,3", "u,b,10,1", "u,old,10,2", "w,a,10,1", "v,top,10,4"]
    rows = (
        f"{user},{item},2024-03-{day},{rating}" for user, item, day, rating in (row.split(",") for row in log)
    )
    folder.write("log.csv", ["user,item,time,rating", *rows])
    folder.write("recs.csv", ["user,item,rank", "u,old,1", "u,b,2", "u,b,3", "u,a,4", "u,stranger,4"])
    return folder.configure(f'[log]\npath = "log.csv"\n[models.m]\npath = "recs.csv"\ntrained_until = {DATE}')


def test_explain_shows_the_arithmetic_of_a_list(tiny):
    lines = explain(tiny, "u", "m")
    assert "ndcg@3 = DCG 1.750000 / IDCG 3.630930 = 0.481970" in lines
    slots = [
        "1 b 1 1 1.0000 1.0000",
        "2 b 0 0 0.6309 0.0000 repeat",
        "3–4 a 3 3 0.2500 0.7500",
        "3–4 stranger 0 0 0.2500 0.0000",
    ]
    ideal = ["1 a 3 3 1.0000 3.0000 3–4", "2 b 1 1 0.6309 0.6309 1"]
    assert [line for line in lines if line[:1].isdigit()] == [*slots, *ideal, "2024-03-01 00:00 old 5"]
    assert {"Removed from the list as seen: old.", "Removed from the relevant items as seen: old."} <= set(
        lines
    )


@pytest.mark.parametrize(
    ("user", "model", "line"),
    [
        ("u", "popular", "1 top 0 0 1.0000 0.0000"),
        ("w", "m", "no list for this user"),
        ("v", "m", "was seen before"),
        ("x' or 1=1", "m", "no event in the window"),
        ("u", "populr", "Did you mean 'popular'?"),
    ],
)
def test_explain_other_cases(tiny, user, model, line):
    assert any(line in printed for printed in explain(tiny, user, model))


def test_exported_history_ends_at_the_cutoff(folder):
    out = folder.path / "train" / "history.parquet"
    assert small_log.write(folder).command("export", "history", out, "--date", DATE).exit_code == 0
    exported = pl.read_parquet(out).with_columns(pl.col("time").dt.replace_time_zone(None))
    assert_frame_equal(exported, events().filter(pl.col("time") < CUTOFF).sort("time", "user_id", "item_id"))


def test_an_export_never_overwrites_the_log(folder):
    result = small_log.write(folder).command("export", "history", folder.path / "log.parquet", "--date", DATE)
    assert result.exit_code == 2
    assert_frame_equal(pl.read_parquet(folder.path / "log.parquet"), events())


def test_check_names_a_fault_of_the_gates_settings_and_still_reads_the_models(folder):
    result = small_log.write(folder, '[gate]\nmetric = "coverage@10"').command(
        "check", "--date", small_log.DATE
    )
    assert (result.exit_code, "List it under `guards`" in result.stderr) == (2, True)
    assert result.stdout.startswith("Not ready to run")
    assert "\nmine " in result.stdout
    assert "The gate:" not in result.stdout
