import shlex
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from eval_core.configuration import read_configuration
from eval_core.pipeline.gating import run_gate
from eval_core.report import page as module
from eval_core.report.page import write_report
from tests.support.report import DATE, Page, shop, user_id


def test_no_user_id_reaches_the_page_and_its_commands_show_what_was_withheld(folder):
    more = '[segments]\nattributes = "users.csv"\nby = ["login"]\n[gate]\nmin_users = 10\n'
    shop(folder, {"good": 36, "fair": 30, "bad": 0}, more)
    ids = [user_id(user) for user in range(40)]
    folder.write("users.csv", pl.DataFrame({"user_id": ids, "login": ids}))
    folder.write(
        f"2/{DATE}.parquet",
        pl.DataFrame({"user_id": ids, "item_id": "old", "rank": 1}).with_columns(
            pl.col("user_id").str.to_uppercase()
        ),
    )
    folder.run(DATE)
    for candidate in ("good", "bad"):
        run_gate(read_configuration(folder.config), candidate, "fair", date=DATE)
    page = Page(folder)
    assert "private-" not in page.source.lower()
    assert "login: (other)" in {row["name"] for row in page.day["segments"]["rows"]}
    assert "bad was refused and not scored" in page.notices
    invalid, passed = page.data["verdicts"]
    assert (invalid["reasons"], passed["verdict"]) == (None, "pass")
    assert "private-" in folder.command(*shlex.split(page.day["notices"][0]["command"])[1:]).stdout.lower()


def test_the_command_reports_on_the_date_asked_for(folder):
    shop(folder, {"mine": 30}).run(DATE, "2024-03-11")
    out = folder.path / "new" / "page.html"
    assert folder.command("report", out, "--date", DATE).exit_code == 0
    page = out.read_text(encoding="utf-8")
    assert "<title>2024-03-10: mine" in page
    assert '"newest":"2024-03-11"' in page


def test_bad_requests_are_refused_with_a_remedy(folder):
    def refusal(out, *options):
        result = folder.command("report", folder.path / out, *options)
        assert result.exit_code == 2
        return result.stderr

    shop(folder, {})
    assert "no results yet" in refusal("a.html")
    folder.run(DATE)
    assert "nightrank run --date 2024-01-01" in refusal("a.html", "--date", "2024-01-01")
    assert "must end in .html" in refusal("nightrank.toml")
    (folder.path / "folder.html").mkdir()
    assert "cannot be written" in refusal("folder.html")
    assert not list(folder.path.glob(".*.tmp"))


def test_writers_at_once_leave_one_whole_page(folder):
    shop(folder, {}).run(DATE)
    out = folder.path / "out" / "report.html"
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write_report, [folder.warehouse] * 3, [out] * 3))
    assert list(out.parent.iterdir()) == [out]
    assert out.read_text(encoding="utf-8").endswith("</html>\n")


def test_a_slow_writer_does_not_leave_older_results(folder, monkeypatch):
    shop(folder, {}).run(DATE)
    render = module.render

    def overtaken(rows, now):
        monkeypatch.undo()
        folder.run("2024-03-11")
        return render(rows, now)

    monkeypatch.setattr(module, "render", overtaken)
    assert list(Page(folder).data["days"]) == ["2024-03-10", "2024-03-11"]


def test_an_interval_on_few_users_stays_within_what_the_metric_can_be(folder):
    shop(folder, {"half": 1, "none": 0}, users=2, days=1).run(DATE)
    page = Page(folder)
    assert page.data["history"]["ndcg@10"]["half"] == [[0.5, 0, 1]]
    assert page.day["by_k"]["estimates"]["half"][0] == [0.5, 0, 1]
    assert page.pair("half", "none")["metrics"]["ndcg@10"] == [0.5, -1, 1, None]
