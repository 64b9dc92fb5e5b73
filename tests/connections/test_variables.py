"""${NAME}: what is hidden, what is left readable, and what another value changes."""

import datetime as dt
import json
from urllib.parse import quote_plus

import pytest

from eval_core.configuration import read_configuration
from eval_core.errors import InputError
from eval_core.pipeline.scoring.declared import find_model
from eval_core.readers.sources.connections import explaining_faults
from eval_core.readers.sources.variables import expand, expand_params
from tests.support import web
from tests.support.reading import ask, load


@pytest.mark.parametrize(
    "spelling", [str, quote_plus, json.dumps, repr, lambda text: quote_plus(text).lower()]
)
def test_a_value_is_hidden_however_it_is_escaped(monkeypatch, spelling):
    key = 'k3y "of"\\the/café'
    monkeypatch.setenv("KEY", quote_plus(key))
    expand("https://127.0.0.1/lists.csv?auth=${KEY}")
    assert str(InputError(f"Refused {spelling(key)}")).replace("'", "").replace('"', "") == "Refused ${KEY}"


@pytest.mark.parametrize("value", ["1", "a", "data", "production", "2026-03-01", "0.250000"])
def test_an_ordinary_value_garbles_no_message(monkeypatch, value):
    monkeypatch.setenv("PART", value)
    url = expand("https://127.0.0.1/${PART}/lists.csv")
    message = "'production' has no data in a row: 1 of 0.250000 on 2026-03-01."
    assert str(InputError(f"{url}: {message}")) == f"https://127.0.0.1/${{PART}}/lists.csv: {message}"


@pytest.mark.parametrize("settings", ["odbc_connect=UID%3Dann%3BPWD%3Dopensesame", "passwd=opensesame"])
def test_a_driver_cannot_quote_a_setting_of_its_url(settings):
    url = f"mssql+pyodbc://127.0.0.1/shop?{settings}"
    with pytest.raises(InputError, match=r"shop: no login with '\*\*\*'"), explaining_faults("shop", url, ""):
        raise ValueError("no login with 'opensesame'")


def test_a_web_log_keeps_its_name_and_its_partitions_when_its_token_changes(tmp_path, monkeypatch):
    def site(request, respond):
        respond("200 OK", [("Content-Type", "text/csv")])
        return [b"user,item\nu,a\n"]

    with web.serving(site) as host:
        for token in ("first-t0ken", "second-t0ken"):
            monkeypatch.setenv("LOG", f"http://{host}/{token}/time=2026-03-01/log.csv")
            assert load(tmp_path, "${LOG}")[1] == [("u", "a", 1)]
            assert ask(tmp_path, "select name from parts") == [("${LOG}",)]


def test_a_recipe_is_another_model_when_a_variable_of_its_params_changes(folder, monkeypatch):
    folder.write("tuning.py", ["def train(history, loss): ..."])
    folder.configure(
        '[log]\npath = "logs"\n[models.als]\nrecipe = "tuning:train"\nparams = { loss = "${LOSS}" }'
    )
    configuration = read_configuration(folder.config)

    def fingerprint(loss):
        monkeypatch.setenv("LOSS", loss)
        return find_model("als", configuration.models["als"], configuration, dt.date(2026, 3, 1)).fingerprint

    assert fingerprint("bpr") == fingerprint("bpr") != fingerprint("warp")
    with pytest.raises(InputError, match="`params`: the environment variable LOSS is not set"):
        fingerprint("")


def test_a_long_key_is_hidden_though_a_message_cuts_it_short(monkeypatch):
    monkeypatch.setenv("KEY", "k3y/+x" * 40)
    with pytest.raises(ValueError, match="k3y") as caught:
        int(expand_params("${KEY}"))
    assert str(InputError(str(caught.value))).endswith("base 10: '${KEY}")
