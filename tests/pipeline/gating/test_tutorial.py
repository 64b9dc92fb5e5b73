import re
import runpy
import shlex
from pathlib import Path

import numpy as np

from tests.support.project import nightrank

PAGE = Path(__file__).parents[3] / "docs" / "tutorial.md"


def without_figures(line):
    return re.sub(r"\d[\d.]*", "0", line)


def test_the_tutorial_goes_from_the_raw_log_to_a_file_to_serve(tmp_path, public_data, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("onlineretail.csv.gz").symlink_to(public_data / "online-retail/onlineretail.csv.gz")
    for language, code in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", PAGE.read_text(encoding="utf-8")):
        if language == "sh":
            result = nightrank(*shlex.split(code)[1:])
            assert result.exit_code == 0, result.output
        elif language == "text":
            assert without_figures(result.stdout).startswith(without_figures(code.partition("\n\n")[0]))
        else:
            with Path("shop.py" if language == "python" else "nightrank.toml").open("a") as file:
                file.write(code)
    with np.load("serving.npz") as model:
        assert len(model["user_ids"]) == 4_339  # every customer who bought anything


def test_the_two_stage_shop_goes_through_stock_outcomes_and_stages(tmp_path, public_data, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("onlineretail.csv.gz").symlink_to(public_data / "online-retail/onlineretail.csv.gz")
    page = PAGE.with_name("two-stage-shop.md").read_text(encoding="utf-8")
    statuses = []
    for language, code in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page):
        if language in ("python", "toml"):
            Path(code.split()[1] if language == "python" else "nightrank.toml").write_text(code)
        elif code.startswith("python"):
            runpy.run_path(code.split()[1], run_name="__main__")
        elif language == "sh":
            result = nightrank(*shlex.split(code)[1:])
            statuses.append(result.exit_code)
        else:  # Which source is named can depend on the processor.
            opening = without_figures(code).partition("\n")[0].partition(";")[0]
            assert without_figures(result.stdout).startswith(opening), result.output
    assert statuses == [0, 0, 3]
    assert "a rise of more than the 20% margin" in result.stdout
