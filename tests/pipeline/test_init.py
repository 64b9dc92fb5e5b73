import tomllib

import pytest

from eval_core.errors import InputError
from eval_core.pipeline.init import draft_configuration
from tests.support.reading import load, write


def drafted(log, folder):
    return tomllib.loads(draft_configuration(str(log), folder))


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("movietweetings/ratings.dat.gz", {"events": 100_000}),
        ("online-retail/onlineretail.csv.gz", {"rows_read": 541_909, "rows_filtered": 10_624}),
        ("otto-sample/train.jsonl", {"events": 862}),
    ],
)
def test_the_draft_loads_public_data(public_data, tmp_path, log, expected):
    report, _ = load(tmp_path, **drafted(public_data / log, tmp_path)["log"])
    assert expected.items() <= report.counts.items()
    assert ("value" in report.columns) == log.startswith("movie")


def test_grades_are_guessed_and_unknown_events_get_none(tmp_path):
    events = ["View", "add_to_cart", "orders", "refund", 'a"\\b']
    log = write(
        tmp_path / "log.csv", "user|item|date|event\n" + "".join(f"u|a|2026-03-01|{e}\n" for e in events)
    )
    draft = drafted(log, tmp_path)
    assert draft["log"]["path"] == "log.csv"
    assert draft["relevance"]["events"] == {"view": 1, "add_to_cart": 2, "orders": 3, "refund": 0, 'a"\\b': 0}


def test_ambiguous_dates_are_left_to_the_user(tmp_path):
    text = draft_configuration(str(write(tmp_path / "log", "user,item,date\nu,a,01/02/2026\n")), tmp_path)
    assert '# time_format = "%d/%m/%Y"\n# time_format = "%m/%d/%Y"' in text


def test_a_log_without_times_is_refused(tmp_path):
    with pytest.raises(InputError, match="no time column"):
        drafted(write(tmp_path / "log", "user,item\nu,a\n"), tmp_path)


SHOP = "event_id,order_id,user,item,name,brand,time\n"


def test_sessions_ids_tasks_and_titles_are_offered(tmp_path):
    rows = (
        "1,o1,u,a,Hat,X,2026-03-01 10:00\n2,o1,u,b,Cap,X,2026-03-01 10:00\n3,o2,v,a,Hat,X,2026-03-02 10:00\n"
    )
    text = draft_configuration(str(write(tmp_path / "log", SHOP + rows)), tmp_path)
    assert {"session": "order_id", "id": "event_id"}.items() <= tomllib.loads(text)["log"]["columns"].items()
    assert ('# task = "related_items"' in text, '# task = "next_item"' in text) == (True, False)
    items = {"columns": {"item": "item", "title": "name"}, "attributes": ["brand"]}
    assert tomllib.loads(text)["items"] == items


def test_a_kind_of_event_is_no_id_and_a_users_name_no_title(tmp_path):
    rows = "1,o1,u,a,Ann,X,2026-03-01\n1,o2,v,a,Bob,X,2026-03-02\n"
    text = draft_configuration(str(write(tmp_path / "log", SHOP + rows)), tmp_path)
    assert "id" not in tomllib.loads(text)["log"]["columns"]
    assert "[items]" not in text


def test_a_flag_named_as_a_label_is_guessed_to_be_the_value(tmp_path):
    log = write(tmp_path / "logs", "user,item,time,clicked\nu,a,2026-03-01,0\nu,b,2026-03-02,1\n")
    draft = drafted(log, tmp_path)["log"]
    assert draft["columns"]["value"] == "clicked"
    assert len(load(tmp_path, **draft)[1]) == 2


def test_online_retail_scores_most_customers_as_next_item(public_data, folder):
    assert folder.command("init", public_data / "online-retail/onlineretail.csv.gz").exit_code == 0
    folder.configure(folder.config.read_text().replace('# task = "next_item"', 'task = "next_item"'))
    [run] = folder.run("2011-11-01").runs
    assert run.table("data_quality").filter(name="users")["count"].item() > 300


def test_online_retail_runs_with_nothing_added_but_a_model(public_data, folder):
    assert folder.command("init", public_data / "online-retail/onlineretail.csv.gz").exit_code == 0
    assert folder.command("check").exit_code == 0
    folder.write("recs.csv", ["user_id,item_id,rank", "12748,23084,1", "14911,22086,1"])
    folder.configure(
        folder.config.read_text() + '[models.mine]\npath = "recs.csv"\ntrained_until = 2011-11-01\n'
    )
    folder.run("2011-11-01")
    assert set(folder.sql("select model from metrics")["model"]) >= {"mine", "popular", "random"}
    titles = folder.sql("select distinct title from item_metrics where item_id = '23084'")
    assert titles.rows() == [("RABBIT NIGHT LIGHT",)]


@pytest.mark.parametrize("task", ["next_item", "related_items"])
def test_otto_sessions_run_as_each_offered_task(public_data, folder, task):
    assert folder.command("init", public_data / "otto-sample/train.jsonl").exit_code == 0
    folder.configure(folder.config.read_text().replace(f'# task = "{task}"', f'task = "{task}"'))
    assert not folder.run().faults
    assert folder.sql("select distinct task from runs").rows() == [(task,)]
