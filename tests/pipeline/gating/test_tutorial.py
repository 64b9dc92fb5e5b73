import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.project import nightrank
from tests.support.quoted import assert_quoted

PAGE = Path(__file__).parents[3] / "docs" / "tutorial.md"


@pytest.fixture
def follow(tmp_path, public_data, monkeypatch, capsys):
    """Follows a page in an empty folder. Returns each command's exit status, and what the last one printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("onlineretail.csv.gz").symlink_to(public_data / "online-retail/onlineretail.csv.gz")

    def followed(page):
        statuses = []
        for language, code in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8")):
            if language in ("python", "toml"):
                with Path(code.split()[1] if language == "python" else "nightrank.toml").open("a") as file:
                    file.write(code)
            elif code.startswith("python"):
                runpy.run_path(code.split()[1], run_name="__main__")
                printed = capsys.readouterr().out
            elif language == "sh":
                result = nightrank(*shlex.split(code)[1:])
                statuses.append(result.exit_code)
                printed = result.stdout
            else:  # Trained models differ between processors.
                assert_quoted(code, printed)
        return statuses, printed

    yield followed
    sys.modules.pop("shop", None)


def test_the_tutorial_goes_from_the_raw_log_to_a_file_to_serve_and_a_tuned_model(follow):
    statuses, _ = follow(PAGE)
    assert statuses == [0, 0, 0, 0]
    with np.load("serving.npz") as model:
        assert len(model["user_ids"]) == 4_339  # every customer who bought anything


def test_the_two_stage_shop_goes_through_stock_outcomes_and_stages(follow):
    statuses, printed = follow(PAGE.with_name("two-stage-shop.md"))
    assert statuses == [0, 0, 3]
    assert "clearly a rise of over 20%" in printed
