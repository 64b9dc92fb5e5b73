import re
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
