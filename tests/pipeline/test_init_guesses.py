"""`init` writes the harmless reading of a log. That runs as it is, and so does each reading that it offers."""

import datetime as dt
import re
import tomllib

import polars as pl
import pytest

from eval_core.configuration import read_configuration
from eval_core.errors import InputError
from eval_core.pipeline.init import draft_configuration
from eval_core.pipeline.init.relevance_table import grade_events
from eval_core.pipeline.inspecting.checking import check_inputs

USERS = 20
# On each of 14 days, each user takes three items, 20 seconds apart.
LOG = pl.DataFrame(
    {
        "user_id": f"u{user}",
        "item_id": f"i{(7 * day + 11 * user + step) % 90}",
        "timestamp": dt.datetime(2026, 3, 10 + day, user, 5, 20 * step),
    }
    for day in range(14)
    for user in range(USERS)
    for step in range(3)
)
ROW = pl.int_range(pl.len())
USER, ITEM, TIME = pl.col("user_id"), pl.col("item_id"), pl.col("timestamp")
USER_NUMBER, ITEM_NUMBER = (ids.str.slice(1).cast(int) for ids in (USER, ITEM))
VISIT = pl.format("v{}", ROW // 3)
IS_RARE = ROW % 17 == 0
OFFER = re.compile(r'# (("[^"]*"|[\w.]+) = .*)')


def in_turn(*values):
    return (ROW % len(values)).replace_strict(range(len(values)), values)


def init(folder, log, name="log.csv"):
    """Write the log and its configuration, and return that."""
    text = draft_configuration(str(folder.write(name, log)), folder.path)
    folder.configure(text)
    return tomllib.loads(text)


def counts(folder):
    """Read and score as a run does, less the writing of results."""
    checked = check_inputs(read_configuration(folder.config), None)
    assert not checked.faults, folder.config.read_text()
    return checked.log.counts | checked.counts


def scored_users(folder):
    return counts(folder)["users"]


def run_offers(folder, keys=("columns", "where")):
    """Run each offer for such keys, in place of any line that sets the same. Return them, without remarks."""
    lines, offers = folder.config.read_text().splitlines(), []
    for line in lines:
        if (offer := OFFER.fullmatch(line)) and offer[2].startswith(keys):
            kept = [other for other in lines if not other.startswith(f"{offer[2]} = ")]
            folder.configure("\n".join(offer[1] if other == line else other for other in kept))
            assert scored_users(folder) > 0
            offers.append(offer[1].partition("  #")[0])
    return offers


@pytest.mark.parametrize(
    ("name", "column", "file", "offers"),
    [
        (
            "returned",
            IS_RARE.cast(int),
            "log.csv",
            ['columns.value = "returned"', "where = \"returned is distinct from '1'\""],
        ),
        (
            "is_gift",
            IS_RARE,
            "log.csv",
            ["where = \"lower(is_gift) is distinct from 'true'\"", "where = \"lower(is_gift) = 'true'\""],
        ),
        (
            "default",
            IS_RARE,
            "log.parquet",
            ['columns.value = "default"', r'''where = "\"default\" is distinct from 'true'"'''],
        ),
        ("Unnamed: 0", ROW.shuffle(1), "log.csv", []),
        ("Unnamed: 0", ROW % 60, "log.csv", []),  # pandas' index of frames that were put end to end
        ("Unnamed: 3", ROW % 60, "log.csv", ['columns.value = "Unnamed: 3"']),
        ("rating", pl.when(IS_RARE).then(ROW % 5 + 1), "log.csv", ['columns.value = "rating"']),
        ("rating", ITEM_NUMBER % 40 / 10, "log.csv", ['columns.value = "rating"']),
        ("rating", in_turn("PG", "R"), "log.csv", []),
    ],
)
def test_a_column_that_may_be_no_rating_is_only_offered(folder, name, column, file, offers):
    assert init(folder, LOG.with_columns(column.alias(name)), file)["log"]["columns"]["value"] == ""
    assert scored_users(folder) == USERS
    assert run_offers(folder) == offers


def test_a_label_in_words_filters_the_rows(folder):
    draft = init(folder, LOG.with_columns(clicked=in_turn("Yes", "No")))
    assert draft["log"]["where"] == "lower(clicked) = 'yes'"
    assert scored_users(folder) == USERS


def test_negative_ratings_are_not_relevant(folder):
    draft = init(folder, LOG.with_columns(rating=in_turn(-1, 4, 9, 10)))
    assert (draft["log"]["columns"]["value"], draft["relevance"]) == ("rating", {"min_rating": 0})
    assert scored_users(folder) == USERS
    assert run_offers(folder, "min_rating") == ["min_rating = 7"]


def test_returns_that_are_spelled_as_no_number_are_pointed_out(folder):
    assert "where" not in init(folder, LOG.with_columns(quantity=in_turn("1", "2", "(1)")))["log"]
    assert "# CHECK: not every quantity is a plain number" in folder.config.read_text()


def test_leaving_out_returns_keeps_the_rows_without_a_quantity(folder):
    init(folder, LOG.with_columns(quantity=in_turn(None, None, 0, 2, -1)))
    assert counts(folder)["rows_filtered"] == len(LOG) / 5


@pytest.mark.parametrize(
    ("fuller", "absent"), [("user_pseudo_id", None), ("anonymousId", None), ("device_id", "(not set)")]
)
def test_a_mostly_empty_user_gives_way_to_a_fuller_id(folder, fuller, absent):
    log = LOG.with_columns(
        USER.alias(fuller),
        user_id=pl.when(USER_NUMBER < 2).then(USER).otherwise(pl.lit(absent)),
        store_id=ROW % 7,
        session_id=VISIT,
    )
    assert init(folder, log)["log"]["columns"]["user"] == fuller
    assert scored_users(folder) == USERS
    assert 'columns.user = "user_id"' in run_offers(folder)


def test_a_user_who_stands_for_nobody_gives_way_or_is_pointed_out(folder):
    log = LOG.with_columns(
        anonymous_id=USER, user_id=pl.when(ROW % 7 == 0).then(USER_NUMBER + 1).otherwise(0)
    )
    assert init(folder, log)["log"]["columns"]["user"] == "anonymous_id"
    init(folder, log.drop("anonymous_id"))
    assert "# CHECK: most rows have the same user_id" in folder.config.read_text()


def test_an_infinite_rating_is_left_for_the_load_to_name(folder):
    init(folder, LOG.with_columns(rating=in_turn(1.0, 5.0, 3.0, 2.0, float("inf"))), "log.parquet")
    assert "the grade is the rating, from 1 to 5." in folder.config.read_text()


def test_a_user_in_most_rows_stays_and_the_fuller_id_is_offered(folder):
    log = LOG.with_columns(user_pseudo_id=VISIT, user_id=pl.when(USER_NUMBER < 15).then(USER))
    assert init(folder, log)["log"]["columns"]["user"] == "user_id"
    assert run_offers(folder) == ['columns.user = "user_pseudo_id"']


@pytest.mark.parametrize(
    "spelled", [lambda time: time, lambda time: time.dt.epoch("ms")], ids=["text", "epoch"]
)
def test_the_item_is_no_time_row_number_price_or_attribute(folder, spelled):
    log = LOG.select(
        line=ROW,
        loaded=spelled(TIME.dt.truncate("1d") + dt.timedelta(hours=23)),
        country=USER_NUMBER % 3 + 5,
        device=in_turn("phone", "desktop"),
        amount=ITEM_NUMBER + 0.5,
        basket=VISIT,
        user_id=USER,
        offer=ITEM_NUMBER * 7_654_321 + 500_000_000,  # These read as epoch seconds.
        happened=spelled(TIME),
    )
    columns = init(folder, log)["log"]["columns"]
    assert (columns["item"], columns["time"]) == ("offer", "happened")
    assert run_offers(folder) == ['columns.time = "loaded"']


def test_a_log_with_only_times_beside_the_user_is_refused(folder):
    with pytest.raises(InputError, match="no item column"):
        init(folder, LOG.select("user_id", "timestamp", loaded=TIME))


def test_the_time_of_a_sign_up_is_not_that_of_the_event(folder):
    log = LOG.select("user_id", "item_id", seen_at=TIME, created_at=pl.datetime(2025, 1, USER_NUMBER + 1))
    assert init(folder, log)["log"]["columns"]["time"] == "seen_at"


def test_a_flag_in_a_log_without_a_header_is_no_rating(folder):
    rows = LOG.select(ROW, USER_NUMBER, ITEM_NUMBER, IS_RARE.cast(int).alias("flag"), TIME.dt.epoch("s"))
    columns = init(folder, rows.write_csv(include_header=False).splitlines())["log"]["columns"]
    assert columns == {"user": 2, "item": 3, "time": 5, "value": ""}
    assert scored_users(folder) == USERS
    assert "columns.value = 4" in run_offers(folder)


@pytest.mark.parametrize("logged_in", [0, 2])
def test_snowplow_is_read_by_its_event_name(folder, logged_in):
    log = LOG.select(
        etl_tstamp=TIME.dt.truncate("1d") + dt.timedelta(hours=23),
        derived_tstamp=TIME,
        collector_tstamp=TIME.dt.truncate("1m"),
        event=in_turn("page_view", "page_ping", "unstruct", "unstruct", "unstruct"),
        user_id=pl.when(USER_NUMBER.lt(logged_in)).then(USER),
        domain_userid=USER,
        domain_sessionid=VISIT,
        ti_sku=pl.when(ROW % 5 > 1).then(ITEM),
        event_name=in_turn("page_view", "page_ping", "product_view", "add_to_cart", "remove_from_cart"),
    )
    draft = init(folder, log)
    expected = {"user": "domain_userid", "item": "ti_sku", "time": "derived_tstamp", "event": "event_name"}
    assert draft["log"]["columns"] == expected
    assert draft["relevance"]["events"] == {"product_view": 1, "add_to_cart": 2, "remove_from_cart": 0}
    assert scored_users(folder) == 16  # Every fifth user only removes items.


def test_the_event_is_known_by_its_values_and_an_items_type_is_none(folder):
    log = LOG.with_columns(type=(ITEM_NUMBER % 3).replace_strict([0, 1, 2], ["watch", "ring", "hat"]))
    assert init(folder, log)["log"]["columns"]["event"] == ""
    assert scored_users(folder) == USERS
    draft = init(folder, log.with_columns(what=in_turn("view", "purchase", "refund", "view")))
    assert draft["relevance"]["events"] == {"view": 1, "purchase": 3, "refund": 0}


@pytest.mark.parametrize(
    "grades",
    [
        {"Product Viewed": 1, "Product Added": 2, "Order Completed": 3, "Cart Viewed": 1, "Signed In": 0},
        {"Order Refunded": 0, "Order Cancelled": 0, "Product Removed": 0, "productClicked": 1, "Unliked": 0},
        {"view_item": 1, "view_item_list": 0, "add_to_wishlist": 2, "begin_checkout": 2, "purchase": 3},
        {
            "bought": 3,
            "purchase_error": 0,
            "order_declined": 0,
            "did_not_buy": 0,
            "no_click": 0,
            "notified": 0,
        },
        {"angesehen": 1, "gekauft": 1, "like": 2, "impression": 0},
        {"1": 1, "2": 1},
        {"impression": 1},
    ],
)
def test_events_are_graded_by_their_words(grades):
    graded = {event.name: event.grade for event in grade_events(dict.fromkeys(grades, 10))}
    assert graded == {name.lower(): grade for name, grade in grades.items()}


def test_a_rare_purchase_is_graded_among_many_kinds_of_event(folder):
    kinds = pl.when(ROW == 5).then(pl.lit("order")).when(ROW % 2 == 0).then(pl.lit("view"))
    log = LOG.with_columns(event=kinds.otherwise(pl.format("ping {}", ROW % 100)))
    assert init(folder, log)["relevance"]["events"]["order"] == 3


@pytest.mark.parametrize(
    ("name", "sessions", "is_written"),
    [
        ("session_id", VISIT, True),
        ("InvoiceNo", ROW, False),
        ("order_id", pl.when(IS_RARE).then(VISIT), False),
    ],
)
def test_sessions_that_would_leave_no_steps_are_only_offered(folder, name, sessions, is_written):
    columns = init(folder, LOG.with_columns(sessions.alias(name)))["log"]["columns"]
    assert columns.get("session") == (name if is_written else None)
    assert (f'# columns.session = "{name}"' in folder.config.read_text()) != is_written
    folder.configure(folder.config.read_text().replace('# task = "next_item"', 'task = "next_item"'))
    assert scored_users(folder) == USERS


@pytest.mark.parametrize(
    ("columns", "offers"),
    [({"session_id": VISIT}, 5), ({"event": in_turn("view", "view", "buy", "other")}, 5)],
)
def test_the_offered_tasks_grades_and_rules_run(folder, columns, offers):
    init(folder, LOG.with_columns(**columns))
    assert len(run_offers(folder, keys="")) == offers


def test_where_users_only_repeat_themselves_seen_items_are_kept(folder):
    assert init(folder, LOG.with_columns(item_id=USER_NUMBER + ROW % 3))["evaluation"]["seen"] == "keep"
    assert scored_users(folder) == USERS


def test_a_short_log_gets_a_window_that_fits(folder):
    assert init(folder, LOG.head(4 * 3 * USERS))["evaluation"]["window"] == "1d"
    assert scored_users(folder) == USERS


def test_a_logs_text_cannot_leave_its_comment(folder):
    name = 'gift\n[publish]\x7f"'
    draft = init(folder, LOG.with_columns(IS_RARE.alias(name), ITEM.alias("item_id\n")), "log.parquet")
    assert "publish" not in draft
    assert len(run_offers(folder)) == 3
