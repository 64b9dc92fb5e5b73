import os
import shutil
from itertools import pairwise

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.report import DATE, Page, shop, user_id

MODEL = "<b>'&lt;\"</b>"
INTRUDER = "</script><img src=x onerror=alert(1)>"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        stop = pytest.fail if os.environ.get("NIGHTRANK_REQUIRE_BROWSER") else pytest.skip
        stop("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def address(folder):
    """Twelve models and 200 segments, with names that are long or are HTML."""
    models = {MODEL: 380, INTRUDER: 300} | {f"{'long_' * 16}{number}": 200 + number for number in range(10)}
    shop(folder, models, '[segments]\nattributes = "u.csv"\n', 400)
    groups = [INTRUDER, *(f"{'far_away_' * 9}{number}" for number in range(199))] * 2
    folder.write("u.csv", pl.DataFrame({"user_id": map(user_id, range(400)), "<i>place</i>": groups}))
    folder.run(DATE, "2024-03-11")
    return Page(folder).file.as_uri()


def assert_drawn(page):
    for kind in ("trend", "cutoffs", "slopes"):
        labels = page.locator(f".{kind} .annotation-text")
        expect(labels).to_have_count(14, timeout=30_000)
        assert page.locator(f".{kind} .point").count() >= 28
        assert MODEL in labels.all_text_contents()
        tops = sorted(labels.evaluate_all("all => all.map(label => label.getBoundingClientRect().top)"))
        assert min(lower - upper for upper, lower in pairwise(tops)) > 12
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


def test_the_charts_are_drawn_offline_wide_and_narrow_and_names_stay_text(browser, address):
    page = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True)
    complaints, requests = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    assert_drawn(page)
    assert page.locator("h1").inner_text().startswith(MODEL)
    assert page.locator("main img, main script").count() == 0
    assert {INTRUDER, "Users, by <i>place</i>"} <= set(
        page.locator("#segments tbody bdi").all_text_contents()
    )

    page.set_viewport_size({"width": 380, "height": 900})
    expect(page.locator(".slopes .main-svg").first).to_have_attribute("width", "348", timeout=30_000)
    assert_drawn(page)

    page.locator("#baselines").uncheck()
    expect(page.locator(".trend .annotation-text")).to_have_count(12)
    assert (complaints, requests) == ([], [address])

    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
    assert page.evaluate("typeof ran") == "undefined", "the policy lets only the page's own scripts run"
    assert page.locator("meta[http-equiv]").get_attribute("content").startswith("default-src 'none';")
