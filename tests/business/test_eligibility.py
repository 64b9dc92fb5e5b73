"""Eligibility in Python and in the commands, as people write its table, and what is refused."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

from benchmarks.countries import IN_IRSPACK, Case
from eval_core import Factors, Input, InputError, Split, TopK, evaluate
from tests.support import business, tastes
from tests.support.business import Stock
from tests.support.project import nightrank
from tests.support.task_logs import DATE, configure, random_log

TRUTH = {"ann": ["c", "d"], "bo": ["c"], "cy": ["e"]}
LISTS = {user: ["a", "b", "zz", "c", "d", "e"] for user in TRUTH}
USERS = pl.DataFrame({"user_id": ["ann", "bo"], "country": ["DE", "NA"]})
STOCK = pl.DataFrame({"item_id": list("abcde"), "country": ["DE", "NA", "DE", "NA", None]})
LOG = random_log(3)
MODEL = f'[models.mine]\npath = "lists.parquet"\ntrained_until = {DATE}\n'


def test_ineligible_items_leave_and_unknown_ones_waste_their_slot():
    result = evaluate(LISTS, TRUTH, ["mrr", "recall@3"], eligibility=STOCK, users=USERS)
    # ann: a, zz, c, e. bo has nothing relevant left. cy, whose country is not known: zz, e.
    assert result.per_user.sort("user_id").drop("candidates").rows() == [("ann", 1 / 3, 1), ("cy", 1 / 2, 1)]
    expected = {
        "positive_pairs": 4,
        "relevant_pairs_ineligible": 2,
        "relevant_pairs": 2,
        "users_without_match_value": 1,
        "list_rows_ineligible": 6,
        "list_rows_seen": 0,
    }
    assert result.counts.items() >= expected.items()


@pytest.mark.parametrize(
    ("eligibility", "users", "expected"),
    [
        (["c", "e"], None, {("ann", "c"), ("bo", "c"), ("cy", "e")}),
        (np.array(["d"]), None, {("ann", "d")}),
        (
            pl.DataFrame({"item_id": list("cde"), "country": [["na", "DE"], [], None]}),
            USERS,
            {("ann", "c"), ("bo", "c"), ("cy", "e")},
        ),
    ],
    ids=["ids", "array", "lists of countries"],
)
def test_shorter_forms_of_the_table(eligibility, users, expected):
    truth = Split(TRUTH, eligibility=eligibility, users=users).truth.collect()
    assert set(truth["user_id", "item_id"].rows()) == expected


def test_lists_of_countries_do_not_hide_rows_without_an_end():
    days = [dt.date(2024, 3, 1), dt.date(2024, 3, 2)]
    stock = pl.DataFrame({"item_id": "c", "country": [["DE", "NA"], ["DE"]], "from": days})
    with pytest.raises(InputError, match="without `until`"):
        Split(TRUTH, eligibility=stock, users=USERS, eligible_at=days[1])


def test_values_that_no_user_has_are_counted():
    stock = pl.concat([STOCK, pl.DataFrame({"item_id": ["f", "g"], "country": ["*", "DE,NA"]})])
    assert Split(TRUTH, eligibility=stock, users=USERS).counts["match_values_without_user"] == 2


def test_one_model_has_one_value_in_every_form():
    random = np.random.default_rng(0)
    users, items = np.arange(60), np.arange(1500)
    profiles, vectors = random.normal(size=(60, 4)), random.normal(size=(1500, 4))
    scores = profiles @ vectors.T
    # Few are eligible, so most of them are far down the ranking, and some were never chosen.
    stock = pl.DataFrame({"item_id": random.choice(items, 60), "country": random.integers(3, size=60)})
    truth = pl.DataFrame({"user_id": users.repeat(9), "item_id": random.choice(stock["item_id"][:40], 540)})
    split = Split(
        truth,
        seen=pl.DataFrame({"user_id": users.repeat(25), "item_id": random.permutation(items)}),
        eligibility=stock,
        users=pl.DataFrame({"user_id": users, "country": users % 3}),
    )
    forms = {
        "factors": Factors(users, profiles, items, vectors),
        "lists": TopK(users, np.argsort(-scores, axis=1)),
        "pairs": lambda user_ids, item_ids: scores[np.ix_(user_ids, item_ids)],
        "requests": lambda requests: (items, scores[requests["user_id"]]),
    }
    summary = split.compare(
        forms, ["ndcg@10", "map", "coverage@5"], sampled=["uniform:5", "popular:5"]
    ).summary
    spread = summary.group_by("candidates", "metric").agg(pl.len(), range=pl.max("value") - pl.min("value"))
    assert spread["len"].to_list() == [4] * 7
    assert spread["range"].max() < 1e-12


@pytest.mark.parametrize("batch_users", [3, 100])
def test_requests_keep_their_users_and_their_lists(batch_users):
    random = np.random.default_rng(1)
    users = pl.DataFrame({"user_id": range(30), "store": random.integers(4, size=30)})
    stock = pl.DataFrame({"item_id": range(24), "store": np.arange(24) % 4})
    requests = pl.DataFrame({"request_id": random.permutation(90), "user_id": np.arange(90) % 30})
    slots = requests.join(pl.DataFrame({"item_id": range(24)}), how="cross")
    lists = slots.with_columns(score=random.permutation(len(slots)))
    truth = slots.sample(700, seed=1)
    seen = users.select("user_id", item_id=pl.col("user_id") % 24)
    result = evaluate(
        lists, truth, ["mrr"], seen=seen, eligibility=stock, users=users, batch_users=batch_users
    )

    shown = lists.join(users, "user_id").join(stock, ["item_id", "store"]).join(seen, seen.columns, "anti")
    places = shown.with_columns(place=pl.col("score").rank(descending=True).over("request_id"))
    expected = places.join(truth, truth.columns).group_by("user_id", "request_id").agg(1 / pl.min("place"))
    assert sorted(result.per_user["user_id", "request_id", "mrr"].rows()) == sorted(expected.rows())


def test_a_ranking_of_all_the_few_eligible_items_is_no_candidate_set():
    users = range(200)
    lists = {user: [(user + place) % 10 for place in range(10)] for user in users}
    stock = pl.DataFrame({"item_id": range(100), "country": np.arange(100) // 10})
    countries = pl.DataFrame({"user_id": users, "country": 0})
    result = evaluate(lists, {user: [user % 7] for user in users}, eligibility=stock, users=countries)
    assert set(result.summary["candidates"]) == {"full"}


@pytest.mark.parametrize(
    ("at", "eligible"),
    [("2024-03-01", "ac"), (dt.date(2024, 3, 5), "bc"), ("2024-03-05T00:30:00+01:00", "ac")],
)
def test_a_period_holds_from_its_start_up_to_its_end(at, eligible):
    dates = [dt.date(2024, 3, 1), dt.date(2024, 3, 5), None]
    stock = pl.DataFrame({"item_id": list("abc"), "from": dates, "until": [dates[1], None, None]})
    assert (
        "".join(
            Split({"ann": list("abc")}, eligibility=stock, eligible_at=at).truth.collect()["item_id"].sort()
        )
        == eligible
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"eligibility": STOCK}, "whether the column 'country' limits that"),
        ({"eligibility": STOCK, "users": USERS.rename({"country": "land"})}, "share no column to match"),
        ({"eligibility": STOCK[["item_id"]].with_columns(until=dt.date(2024, 1, 1))}, "`eligible_at`"),
        ({"eligibility": STOCK[["item_id"]], "eligible_at": "soon"}, "eligible_at cannot be 'soon'"),
        ({"eligibility": STOCK[["item_id"]].clear()}, "has no row"),
        ({"eligibility": pl.DataFrame({"item_id": ["a"]})}, "share no item"),
        ({"eligibility": STOCK[["item_id"]], "candidates": "shown"}, "Shown items have no eligibility"),
        ({"eligibility": STOCK[["item_id"]].with_columns(in_stock=False)}, "'in_stock' limits that"),
        ({"eligibility": Input(STOCK, where="country <> 'US'")}, "'country' limits that"),
        ({"eligibility": STOCK.rename({"country": "user_id"})}, "has the user column 'user_id'"),
        ({"eligibility": TRUTH}, "a dict is not a table"),
        (
            {"eligibility": STOCK.with_columns(country=pl.Series([[["DE"]]] * 5)), "users": USERS},
            "one value in each row",
        ),
        ({"users": USERS}, "have no effect without `eligibility`"),
        ({"catalogue": pl.concat([STOCK, STOCK.with_columns(country=pl.lit("FR"))])}, "`eligibility=`"),
    ],
)
def test_python_refuses(options, words):
    with pytest.raises(InputError, match=words):
        Split(TRUTH, **options)


def test_a_catalogue_may_repeat_items_that_say_nothing_of_who_sees_them():
    genres = pl.DataFrame({"item_id": list("ccde"), "genre": list("xyxx")})
    for catalogue in (
        Input(genres, unused=["genre"]),
        genres.rename({"genre": "user_id"}),
        genres[["item_id"]],
    ):
        assert Split(TRUTH, catalogue=catalogue).counts["catalogue_items"] == 3


def test_score_advises_an_option_that_works(folder):
    files = [folder.write(f"{name}.csv", ["user_id,item_id,rank", "ann,a,1"]) for name in ("truth", "lists")]
    catalogue = folder.write("items.csv", ["item_id,depot", "a,north", "a,south"])
    refused = nightrank("score", *files, "--catalogue", catalogue)
    assert f"--read {catalogue}:unused=depot" in refused.stderr
    assert (
        nightrank("score", *files, "--catalogue", catalogue, "--read", f"{catalogue}:unused=depot").exit_code
        == 0
    )


@pytest.fixture
def shop(folder):
    """Stock that differs by country, tier and time, and a model that lists every item."""
    stock = Stock.random(3, LOG)
    users = LOG.select(user_id="user").unique()
    folder.write(
        "lists.parquet",
        users.join(pl.DataFrame({"item_id": list("gfedcba"), "rank": range(1, 8)}), how="cross"),
    )
    configure(folder, LOG, 'seen = "keep"', stock.write(folder) + MODEL)
    return stock


def value(folder):
    return Split.from_configuration(folder.config, DATE).evaluate("mine")["ndcg@3"]


def rewrite(folder, old, new):
    assert old in folder.config.read_text()
    return folder.configure(folder.config.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("spelled", "settings"),
    [
        (lambda rows: rows, ""),
        (lambda rows: rows.rename({"from": "Valid From", "until": "valid_until", "tier": "TIER"}), ""),
        (lambda rows: rows.with_columns(pl.col("country").str.to_uppercase() + " "), ""),
        (lambda rows: rows.with_columns(pl.col("until").fill_null(dt.datetime(9999, 12, 31))), ""),
        (
            lambda rows: rows.with_columns(pl.col("from", "until").dt.to_string("%d.%m.%Y %H:%M")),
            'time_format = "%d.%m.%Y"',
        ),
        (
            lambda rows: rows.with_columns(pl.col("from", "until") + dt.timedelta(hours=9)),
            'timezone = "Asia/Tokyo"',
        ),
        (lambda rows: pl.concat([rows, rows.reverse()]).with_row_index("depot"), 'unused = ["depot"]'),
        (
            lambda rows: pl.concat(
                [
                    rows.with_columns(left=pl.int_range(1, pl.len() + 1)),
                    rows.with_columns(tier=None, left=pl.lit(0, pl.Int64)),
                ],
                how="vertical_relaxed",
            ),
            'where = "\\"left\\" > 0"\nunused = ["left"]',
        ),
        (lambda rows: rows.with_columns(pl.lit(None).alias("")), ""),
        (lambda rows: rows.with_columns(in_stock=True), 'where = "in_stock"'),
        (
            lambda rows: rows.with_columns(
                pl.col("from").dt.to_string("%Y%m%d%H%M%S"),
                pl.col("until").dt.to_string("%Y%m%d%H%M%S").fill_null("99991231"),
            ),
            "",
        ),
    ],
    ids=[
        "plain",
        "names",
        "case",
        "no end",
        "dates",
        "zone",
        "repeats",
        "filter",
        "empty column",
        "flag",
        "compact",
    ],
)
def test_a_table_as_people_save_it(folder, shop, spelled, settings):
    expected = value(folder)
    folder.write("stock.csv", spelled(shop.table))
    assert value(
        rewrite(folder, 'path = "stock.parquet"', f'path = "stock.csv"\n{settings}')
    ) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("file", "changed", "words"),
    [
        (
            "users",
            lambda rows: rows.drop("tier"),
            "users.parquet has no column 'tier', by which eligibility matches users",
        ),
        ("stock", lambda rows: rows.rename({"tier": "tiers"}), "no column 'tier'.*Did you mean 'tiers'"),
        ("users", lambda rows: rows.with_columns(pl.col("user_id") + "u"), "share no user"),
        ("stock", lambda rows: rows.with_columns(pl.col("item_id").str.to_uppercase()), "letter case"),
        (
            "stock",
            lambda rows: rows.with_columns(pl.col("country").replace("de", "Germany")),
            "'germany'.*'de'",
        ),
        (
            "stock",
            lambda rows: rows.rename({"from": "until", "until": "from"}),
            r"row \d+: its 'until' is before",
        ),
        (
            "stock",
            lambda rows: rows.with_columns(until=dt.datetime(2024, 3, 10), **{"from": None}),
            "allows no item at the cutoff",
        ),
        (
            "stock",
            lambda rows: rows.with_columns(in_stock=pl.int_range(pl.len()) > 3),
            "'in_stock' limits that",
        ),
        ("stock", lambda rows: rows.with_columns(country=None, tier=None).drop("until"), "without `until`"),
    ],
)
def test_bad_tables_are_refused_and_nothing_is_stored(folder, shop, file, changed, words):
    folder.write(f"{file}.parquet", changed(pl.read_parquet(folder.path / f"{file}.parquet")))
    with pytest.raises(InputError, match=words):
        value(folder)
    assert folder.command("run", "--no-prefect", "--date", DATE).exit_code == 2
    assert not list(folder.warehouse.glob("runs/*/*"))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('attributes = "users.parquet"', "", r"Name that file with `attributes` under \[segments\]"),
        ('match = ["country", "tier"]', 'match = ["country"]', "'tier' limits that"),
        ('seen = "keep"', 'catalogue = "stock.parquet"', r"values of 'country'.*\[eligibility\]"),
        (
            'seen = "keep"',
            'task = "rerank"\n[impressions]\npath = "shown.csv"',
            r"does not use \[eligibility\]",
        ),
    ],
)
def test_bad_settings(folder, shop, old, new, words):
    with pytest.raises(InputError, match=words):
        value(rewrite(folder, old, new))


def test_a_run_counts_what_was_removed_and_follows_its_tables(folder, shop):
    [first] = folder.run(DATE).runs
    counts = dict(folder.sql("select name, count from data_quality where model is null").rows())
    chosen = LOG.filter(pl.col("time").dt.date().cast(str).is_between(pl.lit(DATE), pl.lit("2024-03-16")))
    pairs = chosen.group_by("user", "item").agg(
        pl.min("time"), is_relevant=(pl.col("event") != "refund").any()
    )
    removed = [
        row
        for row in pairs.filter("is_relevant").rows()
        if row[1] not in shop.eligible(row[0], business.CUTOFF)
    ]
    assert counts["relevant_pairs_ineligible"] == len(removed) > counts["relevant_pairs_against_eligibility"]
    assert counts["relevant_pairs_against_eligibility"] == sum(
        item not in shop.eligible(user, time) for user, item, time, _ in removed
    )
    assert counts["users_without_match_value"] == sum(
        None in shop.users.get(user, [None]) for user in set(chosen["user"])
    )

    assert folder.run(DATE).unchanged
    folder.write("users.parquet", shop.attributes.with_columns(pl.col("country").reverse()))
    [second] = folder.run(DATE).runs
    folder.write("stock.parquet", shop.table[:-5])
    [third] = folder.run(DATE).runs
    assert len({run.facts["data_fingerprint"] for run in (first, second, third)}) == 3
    assert first.facts["definition"] == third.facts["definition"]
    [without] = configure(folder, LOG, 'seen = "keep"', MODEL).run(DATE).runs
    assert without.facts["definition"] != first.facts["definition"]


def test_exports_hold_only_eligible_items(folder, shop):
    requests = [
        request
        for request in business.requests_of("user", LOG, shop, keeps_seen=True)
        if request.grades[None]
    ]
    for what, expected in (
        ("truth", lambda request: request.grades[None]),
        ("candidates", lambda request: request.candidates),
    ):
        out = folder.path / f"{what}.parquet"
        assert folder.command("export", what, out, "--date", DATE).exit_code == 0
        pairs = {(request.user, item) for request in requests for item in expected(request)}
        assert set(pl.read_parquet(out)["user_id", "item_id"].rows()) == pairs
    refused = folder.command("export", "truth", folder.path / "stock.parquet", "--date", DATE)
    assert "would be lost" in refused.stderr


@pytest.mark.parametrize("task", ["user", "next_item", "related_items"])
def test_explain_marks_what_was_ineligible(folder, task):
    log = [("old", "a", "2024-03-01"), ("ann", "a", "2024-03-09"), ("end", "a", "2024-03-18")]
    log += [("ann", item, "2024-03-11") for item in "bcd"]
    folder.write("log.csv", pl.DataFrame(log, ["user_id", "item_id", "time"], orient="row"))
    folder.write("stock.csv", ["item_id,until", "a,", "b,", "c,", "d,2024-03-05", "e,2024-03-05"])
    keys = {"user_id": ["ann"]} if task != "related_items" else {"seed_item_id": ["b"]}
    folder.write("lists.parquet", pl.DataFrame(keys | {"items": [["e", "d", "zz", "c"]]}))
    folder.configure(
        f'[log]\npath = "log.csv"\n[evaluation]\ntask = "{task}"\n[eligibility]\npath = "stock.csv"\n{MODEL}'
    )
    printed = folder.command("explain", "ann", "--date", DATE).stdout
    assert "Removed from the list as ineligible: e, d." in printed
    assert "Removed from the relevant items as ineligible: d." in printed
    assert "DCG 0.630930" in printed  # c comes second, behind the unknown item


def test_a_list_of_which_nothing_is_left_gets_the_fallback(folder):
    log = [("old", "a", "2024-03-01"), ("ann", "a", "2024-03-11"), ("bo", "b", "2024-03-11")]
    folder.write(
        "log.csv",
        pl.DataFrame([*log, ("end", "a", "2024-03-18")], ["user_id", "item_id", "time"], orient="row"),
    )
    folder.write("stock.csv", ["item_id,until", "a,", "b,", "gone,2024-03-05"])
    folder.write("lists.csv", ["user_id,item_id,rank", "ann,gone,2", "bo,gone,1", "bo,b,2"])
    text = f'[log]\npath = "log.csv"\n[eligibility]\npath = "stock.csv"\n{MODEL.replace("parquet", "csv")}'
    alone = Split.from_configuration(folder.configure(text).config, DATE).evaluate("mine", ["mrr"])
    assert (alone["mrr"], alone.counts["users_without_list"]) == (0.5, 1)
    split = Split.from_configuration(folder.configure(text + 'fallback = "popular"').config, DATE)
    helped = split.evaluate("mine", ["mrr"], sampled=["popular:1"])
    assert helped.summary["value"].to_list() == [1, 1]
    assert helped.counts["users_on_fallback"] == 1


def test_the_gate_does_not_believe_a_table_that_lost_a_country(folder):
    tastes.write(
        folder, '[segments]\nattributes = "users.csv"\n[eligibility]\npath = "stock.csv"\nmatch = ["country"]'
    )
    users = tastes.events().select(pl.col("user_id").unique())
    is_french = pl.col("user_id").str.contains("[012]$")
    folder.write(
        "users.csv", users.with_columns(country=pl.when(is_french).then(pl.lit("fr")).otherwise(pl.lit("de")))
    )
    folder.write(
        "new.parquet", pl.concat([tastes.lists().filter(~is_french), tastes.lists(right=0).filter(is_french)])
    )
    folder.write("stock.csv", tastes.events().select(pl.col("item_id").unique(), country=pl.lit("de")))
    verdict = tastes.gate(folder)
    assert verdict["verdict"] == "invalid"
    assert "`max_against_eligibility`" in verdict["reasons"][0]

    folder.configure(folder.config.read_text() + "\n[gate]\nmax_against_eligibility = 0.5")
    believed = tastes.gate(folder)
    assert believed["verdict"] == "pass"
    assert "have an attribute value that the eligibility table does not name" in believed["reasons"][-1]


def test_by_country_equals_separate_runs_and_irspack(public_data):
    case = Case.read(public_data)
    separate = []
    for (country,), stock in case.stock.group_by("country"):
        truth = case.truth.join(case.users.filter(country=country), "user_id", "semi").join(
            stock, "item_id", "semi"
        )
        if len(truth.join(case.history, ["user_id", "item_id"], "anti")):
            history = case.history.join(truth, "user_id", "semi")
            result = evaluate(case.factors, truth, list(IN_IRSPACK), seen=history, catalogue=stock["item_id"])
            separate.append(result.per_user)
    values = case.values()
    assert len(separate) > 10
    assert values == pytest.approx(
        pl.concat(separate).select(pl.mean(*IN_IRSPACK)).row(0, named=True), abs=1e-12
    )
    # What irspack 0.5.2 gives in `python -m benchmarks.countries`.
    assert list(values.values()) == pytest.approx(
        [0.0704463294, 0.0413574955, 0.0597629010, 0.3626220363], abs=1e-9
    )
