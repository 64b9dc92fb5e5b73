"""Outcomes in Python, the run, the report and the gate."""

import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks.gate.errors import REVENUE_AND_HARM, pass_rate
from eval_core import Input, InputError, Split, evaluate
from eval_core.configuration import read_configuration
from eval_core.gate.checks import Check, measure
from tests.support import tastes
from tests.support.project import nightrank
from tests.support.report import Page
from tests.support.tastes import DATE, gate

USERS = 400
REVENUE, RETURNS = "cg(outcome=revenue)@1", "recall(outcome=returns)@1"
CONFIG = f"""
[log]
path = "log.parquet"
columns = {{ value = "price" }}
[relevance]
events = {{ click = 1, order = 1 }}
[outcomes.Revenue]
sql = "sum(value) filter (event = 'order')"
[outcomes.returns]
events = {{ return = 1 }}
harm = true
[evaluation]
window = "1d"
metrics = ["ndcg@1", "{REVENUE}", "{RETURNS}"]
"""
SUMMED = "sql = \"sum(value) filter (event = 'order')\""
LINES = pl.DataFrame({"user_id": "ann", "item_id": "a", "paid": [3.5, 3.5]})
# Of ten users, for how many a model puts first what they click, what they order, and what they return.
MODELS = {"bait": (7, 1, 1), "seller": (0, 5, 1), "pushy": (0, 6, 4), "steady": (0, 4, 1)}


@pytest.fixture
def shop(folder):
    """Each user clicks one item, orders another and returns a third."""
    user = np.arange(USERS)
    day = dt.date.fromisoformat(DATE)
    events = [
        pl.DataFrame(
            {
                "user_id": user,
                "item_id": 100 * kind + user % 100,
                "time": day,
                "event": event,
                "price": 10 + user % 7,
            }
        )
        for kind, event in enumerate(["click", "order", "return"])
    ]
    around = [
        events[0].with_columns(pl.col("user_id") + USERS, time=day + dt.timedelta(days=days))
        for days in (-1, 1)
    ]
    folder.write("log.parquet", pl.concat(events + around))
    tables = ""
    for name, (clicks, orders, returns) in MODELS.items():
        kind = np.array([2] * returns + [1] * orders + [0] * clicks + [9] * 10)[user % 10]
        folder.write(
            f"{name}.parquet", pl.DataFrame({"user_id": user, "item_id": 100 * kind + user % 100, "rank": 1})
        )
        tables += f'[models.{name}]\npath = "{name}.parquet"\ntrained_until = {DATE}\n'
    return folder.configure(CONFIG + tables)


def with_rules(folder, rules):
    return folder.configure(f"{folder.config.read_text()}[gate]\n{rules}")


def test_a_metric_is_a_mean_over_the_users_of_its_outcome():
    orders = pl.DataFrame({"user_id": [2, 3, 3, 4], "item_id": list("bcda"), "revenue": [5.0, 7.0, 1.0, 0.0]})
    lists = {user: list("abcd") for user in (1, 2, 3, 4)}
    metrics = ["mrr@4", "cg(outcome=revenue)@2", "mrr(outcome=revenue)@4"]
    result = evaluate(lists, {1: ["a"], 2: ["d"]}, metrics, seen={3: ["a"]}, outcomes={"Revenue": orders})
    assert result.per_user.drop("candidates").rows() == [
        (1, 1, None, None),
        (2, 0.25, 5, 0.5),
        (3, None, 7, 0.5),
    ]
    assert result.summary["value", "users"].rows() == [(0.625, 2), (6, 2), (0.5, 2)]
    assert (
        result.counts.items() >= {"users": 2, "users_with_outcome_only": 1, "pairs_not_relevant": 0}.items()
    )


def test_an_outcome_without_amounts_may_repeat_a_pair():
    outcomes = {"orders": Input(LINES, columns={"grade": ""}), "paid": LINES.with_columns(paid=1)}
    result = evaluate(
        {"ann": ["a"]}, {"ann": ["a"]}, ["cg(outcome=orders)", "cg(outcome=paid)"], outcomes=outcomes
    )
    assert result.summary["value"].to_list() == [1, 1]


def test_a_user_of_an_outcome_alone_is_missed_aloud():
    split = Split({1: ["a"]}, outcomes={"orders": {1: ["a"], 2: ["a"]}})
    result = split.evaluate({1: ["a"]}, ["mrr", "mrr(outcome=orders)"])
    assert result["mrr(outcome=orders)"] == 0.5
    assert [finding.kind for finding in result.findings] == ["outcome_requests_without_list"]


def test_what_leaves_an_outcome_is_counted():
    stock = pl.DataFrame({"item_id": list("abc")})
    split = Split({1: ["a", "c"]}, seen={1: ["b"]}, eligibility=stock, outcomes={"orders": {1: list("bcde")}})
    assert (split.counts["outcome_pairs_seen"], split.counts["outcome_pairs_ineligible"]) == (1, 2)
    assert split.evaluate({1: list("bdc")}, ["ndcg(outcome=orders)"])["ndcg(outcome=orders)"] == 1


@pytest.mark.parametrize(
    ("options", "metric", "words"),
    [
        ({}, "ndcg(outcome=orders)@5", r"\[outcomes.orders\]"),
        ({"outcomes": {"orders": {"ann": ["a"]}}}, "ndcg(outcome=order)@5", "Did you mean 'orders'"),
        ({"outcomes": {"returns": {"ann": ["a"]}}, "harms": "returns"}, "mrr(outcome=returns)", "is a harm"),
        ({"harms": ["returns"]}, "mrr", "not among the outcomes"),
        ({"outcomes": {"big orders": {"ann": ["a"]}}}, "mrr", "cannot name an outcome"),
        ({"outcomes": {"orders": {"ANN": ["a"]}}}, "mrr", "letter case"),
        (
            {"outcomes": {"orders": pl.DataFrame({"request_id": [1], "item_id": "a"})}},
            "mrr",
            "does not have the same id columns",
        ),
        ({"outcomes": {"returns": {"ann": ["sku-a"]}}}, "mrr", "share no item"),
        ({"outcomes": {"returns": {"user-ann": ["a"]}}}, "mrr", "share no user"),
        ({"outcomes": {"revenue": LINES}}, "mrr", "'paid' holds numbers"),
        ({"outcomes": {"paid": LINES}}, "mrr", "row 2: an earlier row has the same pair"),
        ({"outcomes": {"paid": LINES.with_columns(-pl.col("paid"))}}, "mrr", "replace a negative sum by 0"),
        ({"outcomes": [{"ann": ["a"]}]}, "mrr", "need names"),
    ],
)
def test_python_refuses(options, metric, words):
    with pytest.raises(InputError, match=words):
        Split({"ann": ["a"]}, **options).evaluate({"ann": ["a"]}, [metric])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("outcome=revenue", "outcome=revenu", "Did you mean 'revenue'?"),
        (f'["ndcg@1", "{REVENUE}", ', "[", "a broken model that finds nothing would win"),
        ("events = { return = 1 }", "", "outcomes.returns: the outcome has no rule"),
        ("return = 1", "retrun = 1", "[outcomes.returns] events names 'retrun'"),
        ("sum(value)", "sum(valeu)", "[outcomes.revenue] sql failed"),
        ("sum(value)", "-sum(value)", 'under [outcomes.revenue], as with sql = "greatest(0, -sum'),
    ],
)
def test_bad_settings(shop, old, new, words):
    result = shop.configure(shop.config.read_text().replace(old, new)).command(
        "run", "--no-prefect", "--date", DATE
    )
    assert result.exit_code == 2
    assert words in result.stderr


@pytest.mark.parametrize("rule", [SUMMED, "events = { order = 1 }\nthresholds = [1, 12]"])
def test_orders_without_a_price_are_counted(shop, rule):
    assert SUMMED in shop.config.read_text()
    shop.configure(shop.config.read_text().replace(SUMMED, rule))
    log = pl.read_parquet(shop.path / "log.parquet")
    has_price = (pl.col("event") == "order") & (pl.col("user_id") >= 30)
    shop.write("log.parquet", log.with_columns(pl.when(has_price).then("price")))
    assert Split.from_configuration(shop.config, DATE).counts["events_without_value"] == 30


def test_revenue_does_not_guess_whether_two_files_hold_one_order(shop):
    shop.write("log2.parquet", pl.read_parquet(shop.path / "log.parquet").filter(event="order"))
    shop.configure(shop.config.read_text().replace("log.parquet", "log*.parquet"))
    with pytest.raises(InputError, match="adds events up"):
        Split.from_configuration(shop.config, DATE)


def test_the_answer_names_the_winners_on_other_outcomes(shop):
    printed = shop.command("run", "--no-prefect", "--date", DATE).stdout
    assert printed.startswith("bait is best")
    assert printed.count("On revenue, pushy clearly beats bait") == 1
    assert "does less harm" not in printed  # Only baselines do.
    pair = shop.sql("from comparisons").filter(
        metric=RETURNS, candidates="full", model="seller", versus="pushy"
    )
    assert pair["winner"].item() == "seller"
    assert (
        shop.sql(
            f"select count(*) from user_metrics where metric = '{REVENUE}' and candidates = 'full' and model = 'bait'"
        ).item()
        == USERS
    )
    page = Page(shop)
    assert page.data["metrics"][RETURNS]["higher_is_better"] is False
    assert any("On revenue" in detail for detail in page.answer["details"])

    definition = shop.sql("select definition from runs").item()
    shop.configure(shop.config.read_text().replace(f'"ndcg@1", "{REVENUE}"', f'"{REVENUE}", "ndcg@1"'))
    printed = shop.command("run", "--no-prefect", "--date", DATE).stdout
    assert printed.startswith("pushy ")
    assert "On relevance, bait clearly beats pushy" in printed
    assert "clearly does less harm than pushy" in printed
    shares = shop.sql("select sum(contribution) from item_metrics where model = 'pushy'").item()
    assert shares == pytest.approx(shop.sql("select value from headline where model = 'pushy'").item())
    assert read_configuration(shop.config).gate.metric == REVENUE
    [run] = shop.configure(shop.config.read_text().replace("sum(value)", "max(value)")).run(DATE).runs
    assert run.facts["definition"] != definition


@pytest.mark.parametrize("has_run", [False, True])
def test_the_gate_judges_revenue_and_guards_a_harm(shop, has_run):
    with_rules(
        shop, f'metric = "{REVENUE}"\nmax_gain = 9\nguards = [{{ metric = "{RETURNS}", margin = 0.3 }}]'
    )
    if has_run:
        shop.run(DATE)
    assert gate(shop, model="seller", baseline="steady")["verdict"] == "pass"
    assert gate(shop, model="bait", baseline="steady")["reasons"][0].startswith(
        f"The candidate's {REVENUE} is 7"
    )

    harmful = gate(shop, model="pushy", baseline="steady")
    assert (harmful["verdict"], harmful["status"]) == ("fail", 3)
    [reason] = harmful["reasons"]
    assert "300.0% higher" in reason
    assert "clearly a rise of over 30%" in reason
    guard = harmful["checks"][-1]
    assert guard["change_low"] < guard["change"] == pytest.approx(3)
    assert guard["change"] < guard["change_high"]
    gentler = gate(shop, "--margin", "0.5", model="steady", baseline="pushy")
    assert gentler["verdict"] == "pass"
    assert gentler["checks"][-1]["change"] == pytest.approx(-0.75)


def test_a_harm_is_no_metric_for_the_gate(shop):
    verdict = gate(with_rules(shop, f'metric = "{RETURNS}"'), model="seller", baseline="steady")
    assert verdict["verdict"] == "invalid"
    assert "make recall(outcome=returns)@1 a guard" in verdict["reasons"][0]


def test_the_gate_names_an_outcome_that_nobody_has(shop):
    shop.configure(shop.config.read_text().replace("'order'", "'ordre'"))
    verdict = gate(with_rules(shop, f'metric = "{REVENUE}"'), model="seller", baseline="steady")
    assert (verdict["verdict"], "Check that outcome's rule" in verdict["reasons"][0]) == ("invalid", True)


def test_a_leak_of_one_outcome_is_found(folder):
    """The relevance is honest, and the lists hold all that was ordered on the window's first two days."""
    random = np.random.default_rng(1)
    views = tastes.events().with_columns(event=pl.lit("view"))
    orders = views.with_columns(
        item_id=pl.Series(2000 + random.integers(300, size=len(views))), event=pl.lit("order")
    )
    guesses = (
        tastes.lists()
        .filter(pl.col("rank") <= 10)
        .with_columns(
            item_id=pl.Series(2000 + random.integers(300, size=10 * tastes.USERS)), rank=pl.col("rank") + 20
        )
    )
    start = dt.date.fromisoformat(DATE)
    known = orders.filter(pl.col("time").is_between(start, start + dt.timedelta(days=1)))
    leaked = known.select("user_id", "item_id", rank=pl.int_range(pl.len()).over("user_id") + 31)
    folder.write("logs/all.csv", pl.concat([views, orders]))
    folder.write("old.parquet", pl.concat([tastes.lists(), guesses]))
    folder.write("new.parquet", pl.concat([tastes.lists(), guesses, leaked]))
    rules = "[relevance]\nevents = { view = 1 }\n[outcomes.orders]\nevents = { order = 1 }\n[gate]\n"
    folder.configure(tastes.CONFIG + rules + 'guards = ["recall(outcome=orders)@50"]')
    verdict = gate(folder)
    assert verdict["verdict"] == "inconclusive"
    assert "first 2 days" in verdict["reasons"][0]
    assert "for the outcome 'orders'" in verdict["reasons"][0]
    assert gate(folder.configure(tastes.CONFIG + rules))["verdict"] == "pass"


def test_a_full_leak_of_revenue_does_not_pass_against_a_baseline(shop):
    user = np.arange(USERS)
    shop.write("seller.parquet", pl.DataFrame({"user_id": user, "item_id": 100 + user % 100, "rank": 1}))
    log = pl.read_parquet(shop.path / "log.parquet")
    favourite = log.filter(pl.col("user_id") < 150, event="order").with_columns(
        item_id=pl.lit(0, pl.Int64), price=pl.lit(9, pl.Int64)
    )
    earlier = favourite.with_columns(pl.col("user_id") + USERS, pl.col("time") - dt.timedelta(days=1))
    shop.write("log.parquet", pl.concat([log, favourite, earlier]))
    verdict = gate(with_rules(shop, f'metric = "{REVENUE}"'), model="seller", baseline="popular")
    assert (verdict["verdict"], "nearly perfect" in verdict["reasons"][0]) == ("invalid", True)


def test_a_reward_does_not_stand_in_for_an_outcome(shop):
    shown = pl.concat(
        pl.read_parquet(shop.path / f"{name}.parquet").with_columns(
            request_id=pl.format("{}{}", pl.lit(name), "user_id")
        )
        for name in ("bait", "steady")
    ).select(
        "user_id",
        "request_id",
        "item_id",
        position="rank",
        reward=1 + 5 * (pl.col("item_id") < 100).cast(int),
        propensity=pl.len().over("user_id", "item_id") / 2,
    )
    shop.write("shown.parquet", shown)
    text = shop.config.read_text() + '[impressions]\npath = "shown.parquet"\nk = 1\nposition_curve = [1.0]\n'
    by_clicks = gate(shop.configure(text + "[gate]\nmax_gain = 1e9"), model="bait", baseline="steady")
    assert by_clicks["checks"][0]["label"].startswith("estimated reward"), by_clicks["checks"]
    shop.configure(text.replace(f'"ndcg@1", "{REVENUE}"', f'"{REVENUE}"'))
    assert shop.command("run", "--no-prefect", "--date", DATE).stdout.startswith("pushy ")
    by_revenue = gate(shop, model="bait", baseline="steady")
    assert [check["label"] for check in by_revenue["checks"]] == [REVENUE]
    assert by_revenue["verdict"] == "fail"


def test_the_bounds_of_a_harm_match_scipy():
    random = np.random.default_rng(0)
    baseline, candidate = random.lognormal(size=(2, 500))
    result = measure(
        Check("harm", candidate, baseline, 0.1, is_share=False, lower_is_better=True), min_users=2
    )
    d = 1.1 * baseline - candidate
    with_made_up_user = [*d, -2 * max(*baseline, *candidate)]
    assert result.low == pytest.approx(
        stats.ttest_1samp(with_made_up_user, 0, alternative="greater").confidence_interval().low
    )
    assert result.high == pytest.approx(
        stats.ttest_1samp(d, 0, alternative="less").confidence_interval().high
    )
    assert result.change_high == pytest.approx(0.1 - result.low / baseline.mean())


@pytest.mark.parametrize(
    ("case", "users"),
    [
        ("Revenue, σ = 1, margin 2%, every user differs", 1_000),
        ("Revenue, σ = 1.5, margin 10%, the largest spenders lose all", 1_500),
        ("Revenue, σ = 2, margin 20%, the largest spenders lose all", 1_500),
        ("A harm's share, a few more users", 3_000),
        ("A harm's cost, every user differs", 1_000),
    ],
)
def test_a_candidate_at_the_margin_rarely_passes(case, users):
    assert pass_rate(REVENUE_AND_HARM[case], users, repeats=250) <= 0.06


def test_init_offers_outcomes_and_check_counts_them(shop):
    shop.config.unlink()
    assert nightrank("init", shop.path / "log.parquet", "-c", shop.config).exit_code == 0
    draft = shop.config.read_text()
    assert not read_configuration(shop.config).outcomes
    configuration = read_configuration(
        shop.configure(draft.replace('# "order" =', '"order" =').replace('# "return" =', '"return" =')).config
    )
    assert json.loads(configuration.model_dump_json(exclude_defaults=True))["outcomes"] == {
        "order": {"events": {"order": 1}},
        "return": {"events": {"return": 1}, "harm": True},
    }
    printed = shop.command("check", "--date", DATE, "--verbose").stdout
    assert "return, a harm: 400 users with 400 relevant items" in printed
    assert ["return", "400", "400", "400.00"] in [line.split() for line in printed.splitlines()]
