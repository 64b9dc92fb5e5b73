"""No password reaches the terminal, the warehouse, the report or Prefect, wherever the configuration has it."""

import re
from pathlib import Path

import polars as pl

from tests.support import postgres, small_log, web

RECIPE = """
from urllib.parse import quote, quote_plus

def train(history, service):
    [key] = service["keys"]
    raise PermissionError(f"{len(key)} characters: {key} {quote(key)} {quote_plus(key)}")
"""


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
        + "".join(model(name, *settings) for name, settings in refused.items())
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
    assert {row["name"] for row in models if row["refused"]} == set(refused)
    seen = everything_seen(folder, results, client, caplog)
    assert "shop:***@" in seen["prefect"]
    assert folder.warehouse / "report.html" in seen
    assert places_with("s3cret", seen) == {}


def everything_seen(folder, results, client, caplog):
    """The text of the terminal, of Prefect's records and of each file of the warehouse."""
    seen = {
        "terminal": "".join(result.output for result in results) + caplog.text,
        "prefect": repr(
            [client.read_flow_runs(), client.read_task_runs(), client.read_artifacts(), client.read_logs()]
        ),
    }
    for file in filter(Path.is_file, folder.warehouse.rglob("*")):
        is_table = file.suffix == ".parquet"
        seen[file] = pl.read_parquet(file).write_json() if is_table else file.read_bytes().decode("latin-1")
    return seen


def places_with(secret, seen):
    return {place: found for place, text in seen.items() if (found := re.findall(f".{{0,60}}{secret}", text))}


def test_no_variable_or_setting_of_a_url_is_shown(folder, client, caplog, monkeypatch):
    small_log.write(folder)
    folder.write("shop.py", [RECIPE])
    monkeypatch.setenv("TOKEN", "s3cret-token")
    monkeypatch.setenv("API_KEY", "s3cret/a b")
    log = small_log.events().write_csv().encode()

    def site(request, respond):
        if not request["PATH_INFO"].endswith("log.csv"):
            return web.refusing("403 Forbidden")(request, respond)
        respond("200 OK", [("Content-Length", str(len(log)))])
        return [log]

    with web.serving(site) as host:
        refused = {
            "odbc": "mssql+absent:///?odbc_connect=DRIVER%3Dx%3BPWD%3Ds3cret",
            "passwd": f"mysql+absent://{host}/shop?passwd=s3cret",
            "base64": "absent://project?credentials_base64=s3cret==",
            "token": f"http://${{TOKEN}}@{host}/lists.csv",
            "written": f"http://s3cret@{host}/lists.csv",
            "in_path": f"http://{host}/${{TOKEN}}/lists.csv?auth=${{TOKEN}}",
        }
        folder.configure(
            f'[log]\npath = "http://{host}/${{TOKEN}}/log.csv"\n{small_log.RULE}'
            + f'[models.mine]\npath = "lists.parquet"\ntrained_until = {small_log.DATE}\n'
            + '[models.recipe]\nrecipe = "shop:train"\nparams = { service = { keys = ["${API_KEY}"] } }\n'
            + "".join(model(name, url) for name, url in refused.items())
        )
        folder.write("lists.parquet", small_log.lists())
        commands = (["run"], ["gate", "in_path", "--baseline", "mine"])
        results = [folder.command(*command, "--date", small_log.DATE) for command in commands]
    [models] = folder.sql("select models from runs where is_current")["models"].to_list()
    refusals = {model["name"]: model["refused"] for model in models if model["refused"]}
    assert set(refusals) == {*refused, "recipe"}
    assert places_with("s3cret", everything_seen(folder, results, client, caplog)) == {}
    assert "10 characters: ${API_KEY} ${API_KEY} ${API_KEY}" in refusals["recipe"]
