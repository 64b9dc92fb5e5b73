"""No password reaches the terminal, the warehouse, the report or Prefect, wherever the configuration has it."""

import re
from pathlib import Path

import polars as pl

from tests.support import postgres, small_log


def model(name, path, query="select * from recs"):
    return f'[models.{name}]\npath = "{path}"\nquery = "{query}"\ntrained_until = {small_log.DATE}\n'


def test_inputs_from_postgres_and_refused_models_show_no_password(database, folder, client, caplog):
    events, url = small_log.events(), database.url
    tables = {
        "events": events,
        "recs": small_log.lists(),
        "items": events.select(pl.col("item_id").unique()).with_columns(title=pl.lit("A title")),
        "users": events.select(pl.col("user_id").unique()).with_columns(plan=pl.lit("free")),
        "shown": events.filter(pl.col("time") >= small_log.CUTOFF).select(
            "user_id", "item_id", "time", position=1, reward=pl.int_range(pl.len()) % 2
        ),
    }
    for name, rows in tables.items():
        database.write(name, rows)
    host = (
        "?hostaddr=127.0.0.1&port=" + url.split(":")[-1].split("/")[0]
    )  # keeps a piece of a malformed password from being looked up as one
    refused = {
        "bad_query": (url, "select * from nowhere"),
        "no_lists": (url, "select 1 as one"),
        "wrong": (url.replace(postgres.PASSWORD, "s3cret-wrong"),),
        "slash": (url.replace(postgres.PASSWORD, "s3cret/s3cret") + host,),
        "space": (url.replace(postgres.PASSWORD, "s3cret s3cret") + host,),
        "dated": (url + "_{date}",),
        "trained": (url + "_{trained}",),
        "keywords": ("host=127.0.0.1 user=shop password=s3cret",),
        "quoted": ("host=127.0.0.1 password='a s3cret' user=shop",),
        "jdbc": (f"jdbc:{url}",),
    }
    as_parameter = url.replace(f":{postgres.PASSWORD}", "") + f"?password={postgres.PASSWORD}"
    folder.configure(
        f'[log]\npath = "{url}"\nfrom = 2024-01-20\n'
        'query = "select * from events where time >= {start} and time < {end}"\n'
        + small_log.RULE
        + f'[items]\npath = "{url}"\nquery = "select * from items"\n'
        + f'[segments]\nattributes = "{as_parameter}"\nquery = "select * from users"\n'
        + f'[impressions]\npath = "{url}"\nquery = "select * from shown"\n'
        + model("mine", url)
        + model("other", as_parameter)
        + "".join(model(name, *own) for name, own in refused.items())
    )
    results = [
        folder.command(*command, "--date", small_log.DATE)
        for command in (
            ["run"],
            ["check"],
            ["gate", "mine", "--baseline", "other"],
            ["gate", "wrong", "--baseline", "other"],
        )
    ]
    [models] = folder.sql("select models from runs where is_current")["models"].to_list()
    assert {own["name"] for own in models if own["refused"]} == set(refused)
    seen = {
        "terminal": "".join(result.output for result in results) + caplog.text,
        "prefect": repr(
            [client.read_flow_runs(), client.read_task_runs(), client.read_artifacts(), client.read_logs()]
        ),
    }
    for file in filter(Path.is_file, folder.warehouse.rglob("*")):
        is_table = file.suffix == ".parquet"
        seen[file] = pl.read_parquet(file).write_json() if is_table else file.read_bytes().decode("latin-1")
    assert "shop:***@" in seen["prefect"]
    assert folder.warehouse / "report.html" in seen
    assert {
        place: found for place, text in seen.items() if (found := re.findall(".{0,60}s3cret", text))
    } == {}
