"""The page in Chromium: its controls, what it copies and prints, and the keyboard."""

import csv
import datetime as dt
import io
import os
import shlex
import shutil
import tarfile
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from pypdf import PdfReader

from eval_core.configuration import read_configuration
from eval_core.pipeline.gating import run_gate
from eval_core.pipeline.night.nightly import dates_between
from eval_core.warehouse.publishing import publish
from eval_core.warehouse.runs import Runs
from tests.support import task_logs
from tests.support.project import Folder
from tests.support.report import ATTRIBUTES, DATE, Page, label, random_shop, served_shop, shop

pytestmark = pytest.mark.xdist_group("browser")

MARKUP = "</script><img src=x>"
FORMULA = '=1+1,"a"'
TITLE = "@SUM(1)\nsecond\tline"
LONG = [f"{'long_' * 8}{number}" for number in range(7)]
DAYS = dates_between(DATE, DATE + dt.timedelta(days=4))
PHONE = {"width": 360, "height": 640}
PAPER = {"width": 700, "height": 800}  # A4, less its margins
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def context():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        stop = pytest.fail if os.environ.get("NIGHTRANK_REQUIRE_BROWSER") else pytest.skip
        stop("there is no chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def visit(context):
    """Opens a report. The test fails if the page complains, asks for anything, or shows a missing value."""
    page = context.new_page()
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("request", lambda request: request.is_navigation_request() or complaints.append(request.url))

    def opened(report, fragment=""):
        page.goto(report.file.as_uri() + fragment)
        assert not complaints
        return page

    yield opened
    text = page.evaluate("document.querySelector('main')?.textContent ?? ''")
    page.close()
    assert not complaints
    assert not [word for word in ("undefined", "null", "NaN", "[object", "`", "activity=") if word in text]


@pytest.fixture(scope="module")
def twelve(tmp_path_factory):
    """Twelve models and 30 segments on two dates, with names that are long, HTML, formulas or JavaScript's own."""
    folder = Folder(tmp_path_factory.mktemp("twelve"))
    models = {
        MARKUP: 190,
        FORMULA: 150,
        "constructor": 120,
        "__proto__": 110,
        "recent_14": 105,
    } | dict.fromkeys(LONG, 100)
    shop(
        folder,
        models,
        ATTRIBUTES + '[items]\npath = "items.parquet"\n[experiments]\npath = "tests.parquet"\n',
        users=200,
    )
    tests = {
        "experiment": [MARKUP, FORMULA, "early"],
        "kpi": [MARKUP, "__proto__", MARKUP],
        "start": [*DAYS[2:4], DATE],
    }
    results = {
        "control": "constructor",
        "treatment": MARKUP,
        "lift": 0.03,
        "ci_low": [0.01, -0.01, 0],
        "ci_high": 0.07,
    }
    folder.write("tests.parquet", pl.DataFrame(tests | results))
    folder.write(
        "items.parquet",
        pl.DataFrame({"item_id": [f"{item // 20}-{item % 20}" for item in range(40)], "title": TITLE}),
    )
    label(folder, ([MARKUP, *(f"{'far_away_' * 5}{number}" for number in range(29))] * 7)[:200])
    folder.configure(folder.config.read_text().replace('"ndcg@10"', '"ndcg@10", "precision@2"'))
    assert not folder.run(*DAYS[:2]).faults
    return Page(folder)


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """`patchy` is refused on the second and last dates. The fourth has a new definition, and the last is open."""
    folder = Folder(tmp_path_factory.mktemp("troubled"))
    shop(folder, {"steady": 30, "patchy": 20}, "[gate]\nmin_users = 10\n", days=5)
    (folder.path / f"1/{DAYS[1]}.parquet").unlink()
    folder.write(f"1/{DAYS[4]}.parquet", pl.DataFrame({"user_id": ["nobody"], "item_id": "old", "rank": 1}))
    folder.run(*DAYS[:3])
    folder.configure(folder.config.read_text().replace("1d", "2d")).run(*DAYS[3:])
    run_gate(read_configuration(folder.config), "patchy", "steady", date=DAYS[4])
    return Page(folder)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = served_shop(Folder(tmp_path_factory.mktemp("served")))
    assert not folder.run(*DAYS[:3]).faults
    return Page(folder)


def copied(page, title):
    page.get_by_label(f"Copy: {title}").press("Enter")
    expect(page.get_by_text("Copied").last).to_be_visible()
    return list(csv.reader(io.StringIO(page.evaluate("navigator.clipboard.readText()")), delimiter="\t"))


def pick(page, name, value):
    page.get_by_label(name, exact=True).select_option(value)


def names_in(page, selector):
    return page.locator(selector).locator(".model").all_text_contents()


def chosen(page, *pickers):
    return [page.get_by_label(name, exact=True).input_value() for name in pickers]


def printed_by(command, report):
    return report.folder.command(*shlex.split(command.text_content())[1:]).stdout


def test_names_stay_text_and_only_the_pages_own_script_runs(visit, twelve, context):
    page = visit(twelve)
    expect(page.locator("h1")).to_have_text(f"{MARKUP} is best")
    assert page.locator("main img, main script").count() == 0
    assert f"group: {MARKUP}" in page.locator("#segments tbody th").all_text_contents()
    expect(page.locator("#trend .series")).to_have_count(14)

    other = context.new_page()
    other.goto(twelve.file.as_uri())
    other.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
    assert other.evaluate("typeof ran") == "undefined"
    assert other.locator("meta[http-equiv]").get_attribute("content").startswith("default-src 'none';")
    other.close()


def test_a_copied_table_is_a_grid_of_numbers_and_inert_text_and_so_is_its_csv(visit, twelve):
    page = visit(twelve)
    header, first, second, *rest = copied(page, "Standings")
    assert header == ["Model", "ndcg@10", "ndcg@10 low", "ndcg@10 high"]
    assert (first[:2], second[:2]) == ([MARKUP, "0.95"], [f"'{FORMULA}", "0.75"])
    assert float(second[2]) == pytest.approx(0.68947, abs=1e-5)  # 0.75 − t(199) · sqrt(0.75 · 0.25 / 199)
    assert {len(row) for row in rest} == {4}

    pick(page, "Model", FORMULA)
    pick(page, "Against", MARKUP)
    items = copied(page, "The items behind")
    assert (items[1][1], items[1][-1]) == ("'@SUM(1) second line", "-0.01")

    with page.expect_download() as download:
        page.get_by_label("CSV: ndcg@10 by segment").first.click()
    rows = list(csv.reader(Path(download.value.path()).read_text(encoding="utf-8-sig").splitlines()))
    assert {len(row) for row in rows} == {2 + 3 * 14}
    assert len(rows) == 1 + len(twelve.day["segments"]["rows"])


def test_the_pickers_change_the_metric_and_the_pair(visit, twelve):
    page = visit(twelve)
    pick(page, "Metric", "precision@2")
    expect(page.locator("#standings tbody tr").first).to_contain_text("0.4750")
    expect(page.locator("#standings")).to_contain_text("the share of the top 2 that users went on to choose")
    expect(page.locator("#trend .legend button").first).to_contain_text("0.4750")
    expect(page.locator("#segments figcaption").first).to_contain_text("precision@2")
    for model, versus, gap in (
        ("constructor", "__proto__", "+0.0500"),
        ("__proto__", "constructor", "-0.0500"),
    ):
        pick(page, "Model", model)
        pick(page, "Against", versus)
        expect(page.locator("#versus tbody tr").first.locator("td").nth(2)).to_contain_text(gap)
    pick(page, "Explain", "constructor")
    expect(page.locator("#change .finding")).to_have_text(
        "The ndcg@10 of constructor is the same as on 2024-03-10."
    )


def test_a_phone_shows_every_link_and_interval(visit, twelve):
    page = visit(twelve)
    page.set_viewport_size(PHONE)
    expect(page.locator("#trend svg")).to_have_attribute("viewBox", "0 0 328 300")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    boxes = page.locator("nav a, #bar select, #standings small").evaluate_all(
        "all => all.map(element => element.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) > 20
    assert all(0 <= box["left"] < box["right"] <= 360 for box in boxes)


def test_a_long_name_leaves_a_phones_tables_on_the_screen(visit, twelve):
    page = visit(twelve)
    page.set_viewport_size({"width": 390, "height": 640})
    pick(page, "Model", LONG[0])
    pick(page, "Against", "popular")
    tables = page.locator(":is(#standings, #versus .body) > figure table")
    expect(tables).to_have_count(3)
    assert max(tables.evaluate_all("all => all.map(table => table.getBoundingClientRect().right)")) <= 390


def test_the_pdf_holds_every_column_and_the_folded_tables(visit, twelve):
    page = visit(twelve)
    pdf = PdfReader(io.BytesIO(page.pdf(format="A4")))
    words = " ".join(sheet.extract_text() for sheet in pdf.pages).split()
    text = "".join(words)
    assert "rowswerereadfromthelog" in text
    assert all(f"group:{'far_away_' * 5}{number}" in text for number in range(29))
    assert page.locator("details[open]").count() == 0
    assert sum("recent_14" in word for word in words) == text.count("recent_14") > 5

    page.set_viewport_size(PAPER)
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    edges = page.locator("table").evaluate_all("all => all.map(table => table.getBoundingClientRect().right)")
    assert max(edges) <= PAPER["width"]


def test_a_refusal_and_an_open_window_are_on_the_first_screen_of_their_date_only(visit, troubled):
    page = visit(troubled)
    for words in (
        "provisional",
        "Wait before you ship",
        "patchy was refused and not scored",
        "results are stale",
    ):
        expect(page.locator("#answer").get_by_text(words).first).to_be_in_viewport()
    assert "incomplete" in printed_by(page.locator("#verdicts .command"), troubled)

    pick(page, "Date", str(DAYS[2]))
    expect(page.locator("#answer")).to_contain_text("steady is the one to ship")
    expect(page.locator("#answer")).to_contain_text(
        "This is an earlier date. The newest results are for 2024-03-14."
    )
    expect(page.locator("#answer")).not_to_contain_text("patchy was refused")


def test_a_refusal_is_on_a_phones_first_screen_and_its_command_prints_just_the_refusal(visit, troubled):
    page = visit(troubled)
    page.set_viewport_size(PHONE)
    warning = page.locator(".warning a")
    expect(warning).to_contain_text("patchy was refused. Read 2 warnings")
    expect(warning).to_be_in_viewport(ratio=1)
    warning.click()
    command = page.locator("#notices .command")
    expect(command).to_be_in_viewport(ratio=1)
    [(name, cause)] = troubled.folder.sql(shlex.split(command.text_content())[2]).rows()
    assert (name, "nobody" in cause) == ("patchy", True)
    assert "nobody" in printed_by(command, troubled)


def test_a_provisional_date_points_to_the_answer_of_the_last_complete_date(visit, troubled):
    page = visit(troubled)
    title = troubled.data["days"][str(DAYS[3])]["answer"]["title"]
    pointer = page.locator(".last-complete")
    expect(pointer).to_have_text(f"On the last complete date, {DAYS[3]}, the answer is: {title}.")
    pointer.get_by_role("link").click()
    expect(page.locator("h1")).to_have_text(title)
    expect(page.locator(".one-date")).to_contain_text(f"This answer is for {DAYS[3]} alone.")
    expect(pointer).to_have_count(0)
    page.go_back()
    expect(page.locator(".scope")).to_contain_text("provisional")


def test_why_it_moved_leads_with_the_clicks_on_the_served_lists(visit, served):
    page = visit(served)
    lead, evidence, ruled_out = page.locator("#change .body > p").all_text_contents()[:3]
    assert lead == (
        "The precision@1 of better has fallen 31.6% since 2024-03-10. "
        "All of the fall comes from clicks on the lists that were served."
    )
    assert "On those items the model earned 0.9000 before and 0.6000 after (-0.3000)." in evidence
    assert "On all other items it earned 0.0500 before and 0.0500 after (+0.0000)." in evidence
    assert ruled_out.startswith("Ruled out as the main cause: the mix of users")

    pick(page, "Explain", "logged")
    page.locator("#notices").get_by_text(lead).click()
    expect(page.locator("#change .finding")).to_have_text(lead)
    expect(page.locator("#change .finding")).to_be_in_viewport()


def test_the_parts_by_segment_add_up_where_a_segment_is_withheld(visit, served):
    page = visit(served)
    page.locator("#change").get_by_text("By segment").click()
    header, *parts, total = copied(page, "The change in better by group")
    assert header[:3] == ["Segment", "Share before (%)", "Share after (%)"]
    assert [row[:5] for row in parts] == [
        ["group: large", "98.5", "99.25", "0.9492386", "0.6549118"],
        ["group: tiny", "1.5", "", "1", ""],
        ["All other users", "0", "0.75", "", ""],
    ]
    assert sum(float(row[-1]) for row in parts) == pytest.approx(float(total[-1])) == pytest.approx(-0.3)
    expect(page.locator("#change tr", has_text="tiny").locator("td").nth(1)).to_have_text("–")
    expect(page.locator("#change")).to_contain_text("fewer than 5 users")
    stored = served.folder.sql("select sum(change) from changes where model = 'better' group by dimension")
    assert stored.to_series().to_list() == pytest.approx([-0.3, -0.3])


def test_every_section_follows_the_answer_where_the_log_favours_another_model(visit, served):
    page = visit(served)
    expect(page.locator("h1")).to_contain_text("better")
    for place in (
        "#standings tbody",
        "#trend .legend",
        "#change tbody",
        "#versus thead",
        "#segments thead",
        "#metrics tbody",
        "#by-k .legend",
        "#sampled tbody",
        "#reward tbody",
    ):
        assert names_in(page, place)[:2] == ["better", "logged"], place
    for section in ("trend", "segments", "metrics", "by-k", "sampled"):
        expect(page.locator(f"#{section} .overruled")).to_have_text(
            "logged leads on precision@1 in the log, but better clearly earns more reward, "
            "and the answer goes by the reward."
        )
    expect(page.locator("#segments td b")).to_have_count(0)
    expect(page.locator("#metrics table").first.locator("td b")).to_have_text(["0.6000"])
    expect(page.locator("#segments .points")).to_contain_text("logged clearly beats better in the segments")
    expect(page.locator("#sampled .points li").first).to_have_text(
        "Sampling swaps better and logged on precision@1: better is ahead among uniform:1, "
        "but behind over the full catalogue."
    )
    expect(page.locator("#versus .finding")).to_contain_text("better clearly earns more reward")


def test_an_earlier_date_has_its_own_order_and_rewards_and_a_changed_pick_is_told(visit, served):
    page = visit(served)
    page.get_by_role("link", name=f"The previous date, {DAYS[1]}, had a different answer").click()
    assert served.data["days"][str(DAYS[1])]["answer"]["model"] is None
    expect(page.locator("h1")).to_contain_text("logged")
    expect(page.locator("h1")).to_contain_text("better")
    header, *rows = copied(page, "Standings")
    assert header[1] == "Estimated reward"
    assert [row[:2] for row in rows[:2]] == [["logged", "0.4"], ["better", "0.425"]]
    expect(page.locator("#segments .overruled")).to_contain_text("the estimated reward does not confirm")
    pick(page, "Date", str(DAYS[0]))
    expect(page.locator(".overruled")).to_have_count(0)
    expect(page.locator("#notices")).not_to_contain_text("previous date")


def test_defaults_open_on_the_best_model_and_compare_the_two_on_its_own_pair(visit, folder):
    """`repeat` leads on repeats and `popular` on new items, and both beat the two models."""
    folder.write("worst.csv", ["item_id,rank", "f,1"])
    folder.write("poor.csv", ["item_id,rank", "e,1", "d,2"])
    models = "".join(
        f'[models.{name}]\npath = "{name}.csv"\ntrained_until = 2024-03-01\n' for name in ("worst", "poor")
    )
    random_shop(folder, task_logs.random_log(0, 600, 150), 'seen = "keep"\nwindow = "1d"', models)
    assert not folder.run(*DAYS[:2]).faults
    page = visit(Page(folder))
    expect(page.locator("#standings tbody tr").first).to_have_class("baseline")
    best = names_in(page, "#standings")[0]
    assert chosen(page, "Explain", "Model", "Against") == ["poor", best, "poor"]

    pick(page, "Model", "worst")
    page.get_by_text("Compare the two").click()
    assert sorted(chosen(page, "Model", "Against")) == ["popular", "repeat"]
    expect(page.locator("#versus .finding")).to_be_in_viewport()


def test_focusing_or_using_a_picker_does_not_scroll(visit, served):
    page = visit(served)
    page.get_by_role("link", name="Head to head").click()
    height = page.evaluate("scrollY")
    assert height > 1000
    for name in ("Date", "Metric", "Model"):
        page.get_by_label(name, exact=True).focus()
        assert page.evaluate("scrollY") == height, name
    pick(page, "Model", "logged")
    assert page.evaluate("scrollY") == height
    bar = page.locator("#bar").bounding_box()
    assert page.locator("#versus h2").bounding_box()["y"] > bar["y"] + bar["height"]


def test_the_address_keeps_the_date_and_the_metric_and_is_not_trusted(visit, served):
    page = visit(served)
    pick(page, "Date", str(DATE))
    pick(page, "Metric", "ndcg@10")
    page.get_by_role("link", name="Every metric").click()
    assert page.url.endswith("#metrics&date=2024-03-10&metric=ndcg%4010")
    page.reload()
    assert chosen(page, "Date", "Metric") == [str(DATE), "ndcg@10"]
    expect(page.locator("#metrics h2")).to_be_in_viewport()

    for fragment in ("#date=__proto__&metric=constructor", f'#"]&date={MARKUP}&metric=%E0%A4%A'):
        visit(served, fragment)
        expect(page.get_by_label("Date", exact=True)).to_have_value(str(DAYS[2]))
        assert chosen(page, "Date", "Metric") == [str(DAYS[2]), "precision@1"]
    assert page.locator("main img").count() == 0


def test_a_gap_that_the_correction_makes_unclear_says_so(visit, twelve):
    page = visit(twelve)
    section = page.locator("#versus")
    expect(section).not_to_contain_text("Holm")
    pick(page, "Model", "recent_14")
    pick(page, "Against", LONG[0])
    *_, low, _, better = copied(page, f"recent_14 against {LONG[0]} by metric")[1]
    assert (float(low) > 0, better) == (True, "neither*")
    expect(section.locator(".note").first).to_contain_text("Holm's correction")
    pick(page, "Model", LONG[1])
    expect(section.locator("tbody td").nth(3)).to_have_text("neither")


def test_copied_changes_are_labelled_percentages_and_no_number_is_long(visit, troubled):
    page = visit(troubled, f"#date={DATE}")
    header, *rows = copied(page, "Standings")
    values = {row[0]: float(row[1]) for row in rows}
    assert header[-1] == "Lift over popular (%)"
    assert rows[0][-1] == f"{100 * (values['steady'] / values['popular'] - 1):.4g}"
    header, *moves = copied(page, "ndcg@10 of every model")
    assert header[-1] == "Change (%)"
    assert max(len(cell.lstrip("-0.")) for row in (*rows, *moves) for cell in row[1:]) <= 8


def test_results_turn_stale_while_the_file_lies_around(visit, twelve):
    page = visit(twelve)
    for now, is_stale in (("2024-03-14T23:59Z", False), ("2024-03-15T00:00Z", True)):
        page.clock.set_fixed_time(now)
        page.reload()
        assert ("results are stale" in page.locator("#answer").text_content()) == is_stale
    page.clock.set_system_time(dt.datetime.now(dt.UTC))


def test_a_line_breaks_at_a_missed_date_and_at_a_new_definition(visit, troubled):
    page = visit(troubled)
    pieces = page.locator("#trend .series:not(.dashed)").evaluate_all(
        "all => all.map(line => [...line.querySelectorAll('polyline')].map(piece => piece.points.length))"
    )
    assert sorted(pieces) == [[1, 1, 1], [3, 2]]
    expect(page.locator("#trend .series:not(.dashed) .hollow")).to_have_count(1)
    expect(page.locator("#change .finding")).to_contain_text("since 2024-03-13")
    expect(page.locator("#change .evidence")).to_contain_text("2024-03-14 is provisional")
    pick(page, "Since", str(DAYS[3]))
    expect(page.locator("#trend .series:not(.dashed) circle")).to_have_count(3)


def test_the_keyboard_works_the_pickers_and_reads_the_chart(visit, troubled):
    page = visit(troubled)
    for key in ("Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.get_by_label("Date", exact=True)).to_be_focused()
    expect(page.locator(".scope")).to_contain_text(str(DAYS[2]))

    page.get_by_label("Since", exact=True).focus()
    for key in ("Tab", "Home", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#trend .legend > b")).to_have_text(str(DAYS[1]))
    assert "steady 0.7500 0.6098 to 0.8902; patchy –" in page.locator("#trend .plot").get_attribute(
        "aria-valuetext"
    )

    page.locator("#trend .legend button", has_text="popular").press("Enter")
    expect(page.locator("#trend .faded")).to_have_count(3)
    page.locator("#trend").get_by_label("Show the baselines").press("Space")
    expect(page.locator("#trend .series")).to_have_count(2)
    expect(page.locator("#trend .faded")).to_have_count(0)


@pytest.mark.parametrize(
    ("task", "words", "baseline"),
    [
        ("user", "A list for each user", "repeat"),
        ("next_item", "The next item", "follows"),
        ("related_items", "Items that go with an item", "together"),
        ("rerank", "The order of the items shown", "logged"),
    ],
)
def test_each_task_has_its_page_on_every_metric(visit, folder, task, words, baseline):
    shown = [
        (str(request % 20), request, item, position, int((request + position) % 3 == 0))
        for request in range(60)
        for position, item in enumerate("dcba", 1)
    ]
    table = pl.DataFrame(shown, ["user_id", "request_id", "item_id", "position", "reward"], orient="row")
    folder.write("shown.parquet", table.with_columns(time=task_logs.CUTOFF + pl.duration(hours="request_id")))
    folder.write("items.csv", ["item_id,kind", *(f"{item},{item < 'c'}" for item in task_logs.ITEMS)])
    more = '[items]\npath = "items.csv"\n' + '[impressions]\npath = "shown.parquet"\n' * (
        task in ("user", "rerank")
    )
    random_shop(folder, task_logs.random_log(0, 900, 20), f'task = "{task}"\nseen = "keep"', more)
    folder.configure(folder.config.read_text().replace("'map'", "'mean_rank', 'exposure(by=kind)@3'"))
    assert not folder.run(DATE).faults
    page = visit(Page(folder))
    expect(page.locator(".scope")).to_contain_text(words)
    expect(page.locator("#standings tr.baseline", has_text=baseline)).to_have_count(1)
    expect(page.locator("#segments")).to_contain_text("Items by kind")
    pick(page, "Metric", "mean_rank")
    ranks = [float(row[1]) for row in copied(page, "Standings")[1:]]
    assert ranks == sorted(ranks), "lower is better"
    if task == "user":
        expect(page.locator("#reward")).to_contain_text("the range and the hatched bar are bounds")


def test_a_suspected_leak_is_the_answer(visit, folder):
    """Each of 200 users takes a new item on each of two days, and the model knows the first."""
    shop(folder, {"peeker": 200}, users=200).configure(folder.config.read_text().replace("1d", "2d")).run(
        DATE
    )
    page = visit(Page(folder))
    expect(page.locator("h1")).to_have_text(
        "No model can be called best while peeker may have seen the window"
    )
    expect(page.locator(".advice")).to_contain_text("Ship nothing")
    expect(page.locator("#standings tbody tr").last).to_contain_text("peeker suspected leak")
    expect(page.locator("#metrics .overruled")).to_contain_text("but it is suspected of a leak")
    assert [row[:3] for row in copied(page, "Hits of peeker")[1:]] == [["1", "200", "200"], ["2", "200", "0"]]


def test_runs_of_format_1_are_shown(visit, folder):
    with tarfile.open(Path(__file__).parents[1] / "data/format-1.tar.gz") as archive:
        archive.extractall(folder.path, filter="data")
    assert folder.command("report", folder.path / "old.html").exit_code == 0
    value = folder.sql("select value from headline where model = 'mine' order by date desc").item(0, 0)
    page = visit(Page(folder))
    expect(page.locator("#standings tr", has_text="mine")).to_contain_text(f"{value:.4f}")
    expect(page.locator("#change .finding")).to_contain_text("2025-03-05")
    expect(page.locator("#change .evidence")).to_contain_text(f"{value:.4f} on 2025-03-06")
    expect(page.locator("#versus .finding")).to_contain_text("ndcg@10")


def test_a_long_history_tells_some_dates_in_full_and_gives_the_values_of_all(visit, folder):
    [run] = shop(folder, {"mine": 30}).run(DATE).runs
    tables = {file.stem: pl.read_parquet(file) for file in run.folder.glob("*.parquet")}
    for back in range(1, 10):
        staged = folder.path / "staged"
        staged.mkdir()
        Runs(folder.warehouse).commit(staged, DATE - dt.timedelta(back), tables)
    publish(folder.warehouse, "1GB")
    report = Page(folder)
    page = visit(report)
    assert [date[-2:] for date in report.data["days"]] == ["01", "04", "05", "06", "07", "08", "09", "10"]
    pick(page, "Date", "2024-03-02")
    expect(page.locator("#answer .command")).to_have_text("nightrank report --date 2024-03-02")
    expect(page.locator("#standings tr", has_text="mine")).to_contain_text("0.7500")


def test_stages_have_a_section(visit, folder):
    shop(folder, {MARKUP: 30, "ranker": 20}).configure(
        folder.config.read_text() + f"sources = [{MARKUP!r}]"
    ).run(DATE)
    report = Page(folder)
    page = visit(report)
    stages = report.results.stages["ranker"]
    assert (stages.ranking_loss, stages.retrieval_loss) == pytest.approx((0.25, 0.25))
    expect(page.locator("#stages .finding")).to_have_text(f"ranker: {stages.headline}")
    header, _, source = copied(page, "Sources of ranker")
    assert (header[1], source[:2]) == ("Recall (%)", [MARKUP, "75"])


def test_experiments_are_plotted_by_kpi_and_metric(visit, twelve):
    page = visit(twelve)
    section = page.locator("#experiments")
    pick(page, "Offline metric", "ndcg@10")
    expect(section.locator("circle:not(.hollow)")).to_have_count(1)
    expect(section.locator("svg title")).to_have_text(f"{MARKUP}: +58.3% offline, +3.0% live")
    pick(page, "KPI", "__proto__")
    expect(section.locator(".finding")).to_have_text("Cannot tell yet which metric predicts __proto__.")
    expect(section.locator("circle.hollow")).to_have_count(1)
    expect(section.locator("code")).to_have_text(
        ["nightrank run --date 2024-03-09", "nightrank run --date 2024-03-12"]
    )
