"""Each task through the commands: what they export, what they refuse, and that nothing leaks."""

import datetime as dt
import json
import re

import polars as pl
import pytest

from eval_core import InputError, Split, TopK
from tests.support.task_logs import CUTOFF, DATE, ITEMS, configure, random_log

LOG = random_log(0, events=900, users=20)
MODEL = f'[models.mine]\npath = "mine.parquet"\ntrained_until = {DATE}\n'
IMPRESSIONS = '[impressions]\npath = "shown.parquet"\n'
SHOWN = pl.DataFrame(
    [
        (str(request % 20), request, item, position, int((request + position) % 3 == 0))
        for request in range(60)
        for position, item in enumerate("dcba", 1)
    ],
    ["user_id", "request_id", "item_id", "position", "reward"],
    orient="row",
).with_columns(time=CUTOFF + pl.duration(hours="request_id"))
BY_USER = pl.DataFrame({"user_id": ["0", "1"], "item_id": "a", "rank": 1})
NEIGHBOURS = pl.DataFrame({"seed_item_id": ITEMS, "item_id": [*ITEMS[1:], "a"], "rank": 1})


def project(folder, task, settings=""):
    folder.write("shown.parquet", SHOWN)
    return configure(
        folder, LOG, f'task = "{task}"\nseen = "keep"\n{settings}', MODEL + IMPRESSIONS * (task == "rerank")
    )


def export(folder, what, *options, suffix="parquet"):
    file = folder.path / f"{what}.{suffix}"
    result = folder.command("export", what, file, "--date", DATE, *options)
    assert result.exit_code == 0, result.stderr
    return pl.read_parquet(file) if suffix == "parquet" else pl.read_csv(file)


@pytest.mark.parametrize("task", ["user", "next_item", "related_items", "rerank"])
def test_exported_requests_can_be_answered_run_checked_and_explained(folder, task):
    requests = export(project(folder, task), "requests")
    assert not {"item_id", "grade", "reward", "position"} & set(requests.columns)
    key = requests.select(requests.columns[0])
    answers = key.join(pl.DataFrame({"item_id": ITEMS, "score": range(6)}), how="cross")
    folder.write("mine.parquet", answers)
    assert not folder.run(DATE).faults

    truth, published = export(folder, "truth"), folder.sql("from relevance")
    assert sorted(truth["user_id", "item_id", "grade"].rows()) == sorted(
        published["user_id", "item_id", "grade"].rows()
    )
    value = folder.sql("select value from headline where model = 'mine'").item()
    assert value == pytest.approx(
        Split.from_configuration(folder.config, DATE).evaluate(answers)["ndcg@3"], abs=1e-12
    )
    assert folder.sql(
        "select sum(contribution) from item_metrics where model = 'mine'"
    ).item() == pytest.approx(value)
    assert {"familiarity=repeat", "popularity=head"} <= set(
        folder.sql("select segment from metrics")["segment"]
    )
    assert re.search(rf"(?m)^Task: +{task},", folder.command("check", "--date", DATE).stdout)
    assert "mine" in folder.command("diff", "mine", "popular").stdout

    row = folder.sql(
        "from user_metrics where model = 'mine' and metric = 'ndcg@3' order by value desc limit 1"
    ).row(0, named=True)
    request = ["--request", row["request_id"]] if row["request_id"] else []
    shown = folder.command(
        "explain", row["user_id"], "--model", "mine", "--model", "popular", "--date", DATE, *request
    ).stdout
    assert next(line for line in shown.splitlines() if line.startswith("mine:")).endswith(
        f"= {row['value']:.6f}"
    )


def test_a_context_holds_every_earlier_event_and_no_later_one(folder):
    requests = export(project(folder, "next_item"), "requests")
    assert requests["user_id"].is_unique().all()
    for _, user, time, context, times in requests.rows():
        earlier = (
            LOG.filter(pl.col("time") < time.replace(tzinfo=None), user=user).sort("time", "item").tail(200)
        )
        assert (context, [moment.replace(tzinfo=None) for moment in times]) == (
            earlier["item"].to_list(),
            earlier["time"].to_list(),
        )
    assert [json.loads(cell) for cell in export(folder, "requests", suffix="csv")["context"]] == requests[
        "context"
    ].to_list()


def test_all_requests_are_exported_only_when_asked(folder):
    refused = project(folder, "next_item", 'requests = "all"').command(
        "export", "requests", folder.path / "out.csv"
    )
    assert refused.exit_code == 2
    assert "--allow-answers" in refused.stderr
    assert export(folder, "requests", "--allow-answers")["user_id"].is_duplicated().any()


@pytest.mark.parametrize("task", ["user", "next_item", "rerank"])
def test_a_function_that_remembers_all_that_it_was_shown_never_learns_of_the_future(folder, task):
    remembered, asked = [], []

    def cheat(requests):
        for user, items, times in requests["user_id", "context", "context_times"].rows():
            remembered.extend((user, item, time) for item, time in zip(items, times, strict=True))
        asked.extend(requests["time"])
        assert (
            max((time for *_, time in remembered), default=asked[0] - dt.timedelta(1))
            < requests["time"].min()
        )
        if task == "rerank":
            assert requests["candidates"].to_list() == [list("abcd")] * len(requests)
            return [[0] * 4] * len(requests)
        return [
            [item for who, item, then in remembered if who == user and then >= time] or ["f"]
            for user, time in requests["user_id", "time"].rows()
        ]

    split = Split.from_configuration(project(folder, task, 'requests = "all"').config, DATE)
    honest = {"rerank": "random"}.get(task, pl.DataFrame({"item_id": ["f"], "rank": 1}))
    assert split.evaluate(cheat)["ndcg@3"] == pytest.approx(split.evaluate(honest)["ndcg@3"])
    assert len(asked) >= split.counts.get("requests", split.counts["users"])


@pytest.mark.parametrize(
    ("task", "model", "cause"),
    [
        (
            "related_items",
            BY_USER,
            "is given as lists by user, but the task 'related_items' takes a neighbours table",
        ),
        ("user", NEIGHBOURS, "is given as a neighbours table, but the task 'user' takes lists by user"),
        (
            "rerank",
            NEIGHBOURS,
            "is given as a neighbours table, but the task 'rerank' takes scores by request",
        ),
        ("next_item", BY_USER.rename({"user_id": "request_id"}), "Request ids depend on the date"),
        (
            "user",
            pl.DataFrame({"user_id": "0", "request_id": [1, 2], "item_id": "a", "rank": 1}),
            "has 2 lists",
        ),
        (
            "rerank",
            SHOWN.select("request_id", "item_id", score=1.0)[1:],
            "no score for the item 'd', which the request '0' showed",
        ),
    ],
)
def test_a_model_that_does_not_fit_the_task_is_refused(folder, task, model, cause):
    folder.write("mine.parquet", model)
    [fault] = project(folder, task).run(DATE).faults
    assert cause in fault


def test_requests_of_another_date_are_refused(folder):
    ids = export(project(folder, "next_item", 'requests = "all"'), "requests", "--allow-answers").select(
        "request_id", item_id=pl.lit("a"), rank=1
    )
    with pytest.raises(InputError, match="Request ids depend on the date"):
        Split.from_configuration(folder.config, "2024-03-11").evaluate(ids)


def test_a_log_too_coarse_to_order_is_refused(folder):
    configure(
        folder, LOG.with_columns(visit=pl.col("time").dt.to_string()), 'task = "next_item"', sessions=True
    )
    [fault] = folder.run(DATE).faults
    assert re.search(r"steps \(.*%\) follow no earlier event", fault)
    assert "fine enough to order events" in fault


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda requests: 1 / 0, "raised ZeroDivisionError"),
        (lambda requests: [["a"]] * (len(requests) + 1), "does not answer its"),
        (lambda requests: None, "returned a NoneType"),
    ],
)
def test_a_function_that_fails_says_so(folder, answer, cause):
    with pytest.raises(InputError, match=cause):
        Split.from_configuration(project(folder, "next_item").config, DATE).evaluate(answer)


def test_a_function_may_answer_with_lists_scores_or_a_frame(folder):
    forms = {
        "lists": lambda requests: [ITEMS[::-1]] * len(requests),
        "shared": lambda requests: (ITEMS, [range(6)] * len(requests)),
        "own": lambda requests: ([ITEMS[::-1]] * len(requests), [range(5, -1, -1)] * len(requests)),
        "frame": lambda requests: requests.select("request_id").join(
            pl.DataFrame({"item_id": ITEMS, "score": range(6)}), how="cross"
        ),
        "everyone": pl.DataFrame({"item_id": ITEMS, "score": range(6)}),
    }
    values = (
        Split.from_configuration(project(folder, "next_item").config, DATE)
        .compare(forms, ["ndcg@3"])
        .summary["value"]
    )
    assert values.to_list() == pytest.approx([values[0]] * 5)


def test_a_users_own_model_may_have_a_baselines_name(folder):
    folder.write("mine.parquet", NEIGHBOURS)
    folder.configure(
        project(folder, "next_item").config.read_text().replace("models.mine", "models.follows")
    ).run(DATE)
    value = folder.sql("select value from headline where model = 'follows'").item()
    assert value == pytest.approx(
        Split.from_configuration(folder.config, DATE).evaluate(NEIGHBOURS)["ndcg@3"]
    )


def test_the_task_is_part_of_the_definition(folder):
    folder.write("mine.parquet", BY_USER)
    for task in ("user", "next_item"):
        project(folder, task).run(DATE)
    assert folder.sql("select count(distinct definition) from runs").item() == 2


@pytest.mark.parametrize(
    ("shown", "message"),
    [
        (SHOWN.filter(reward=1), "all items have the same reward"),
        (
            SHOWN.drop("request_id").with_columns(pl.col("time") + pl.duration(milliseconds="position")),
            "all items have the same reward",
        ),
        (
            SHOWN.with_columns(
                request_id=1, position=(pl.col("position") + pl.col("request_id") // 20) % 4 + 1
            ),
            "its id stands for several requests",
        ),
        (
            SHOWN.with_columns(
                time=CUTOFF + pl.duration(minutes=pl.col("request_id") * 4 + pl.col("position"))
            ),
            "has no row on",
        ),
    ],
)
def test_impressions_that_are_no_whole_slates_are_refused(folder, shown, message):
    project(folder, "rerank").write("shown.parquet", shown)
    with pytest.raises(InputError, match=message):
        Split.from_configuration(folder.config, DATE).evaluate("logged")


def test_neighbours_are_the_same_in_every_form(folder):
    split = Split.from_configuration(project(folder, "next_item").config, DATE)
    matrix = TopK(
        seed_item_ids=NEIGHBOURS["seed_item_id"], item_ids=NEIGHBOURS["item_id"].to_numpy()[:, None]
    )
    dictionary = {seed: [item] for seed, item, _ in NEIGHBOURS.rows()}
    values = [split.evaluate(model)["ndcg@3"] for model in (NEIGHBOURS, matrix, dictionary)]
    assert values[0] > 0 and values == [values[0]] * 3


@pytest.mark.parametrize(
    ("setting", "code", "message"),
    [
        ("scorer", "def f(requests):\n    sys.exit()", "raised SystemExit"),
        ("scorer", "def f(users, items):\n    sys.exit(0)", "line 3"),
        ("scorer", "def f(requests): pass\nsys.exit(0)", "raised SystemExit"),
        ("recipe", "def f(history):\n    sys.exit(0)", "SystemExit"),
        ("recipe", "def f(history):\n    return history.select('usr')", "usr"),
    ],
)
def test_a_model_that_exits_or_fails_late_does_not_pass_the_gate(folder, setting, code, message):
    module = f"exits_{abs(hash(code))}"
    (folder.path / f"{module}.py").write_text(f"import sys\n{code}\n")
    trained = f"trained_until = {DATE}" * (setting == "scorer")
    configure(folder, LOG, 'task = "next_item"', f'[models.mine]\n{setting} = "{module}:f"\n{trained}\n')
    result = folder.command("gate", "mine", "--baseline", "popular", "--date", DATE)
    assert result.exit_code == 2 and message in " ".join(result.stderr.split())
