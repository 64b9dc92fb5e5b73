"""The counts of `data_quality`: everything that was dropped, merged, unserved or unknown."""

from collections.abc import Mapping

import polars as pl

# Each count's meaning, and the count that it is a part of.
COUNTS: dict[str, tuple[str, str | None]] = {
    "rows_read": ("rows were read from the log's files, over all dates", None),
    "rows_without_user": ("log rows have no user, and were dropped", "rows_read"),
    "rows_without_item": ("log rows have no item, and were dropped", "rows_read"),
    "rows_filtered": ("log rows were left out by `where`", "rows_read"),
    "rows_malformed": ("log rows are malformed, and were kept aside", "rows_read"),
    "rows_forgotten": ("log rows were erased by `forget`", "rows_read"),
    "rows_repeated": ("log rows repeat a stored event, and count once", "rows_read"),
    "events_removed": ("stored events were removed by this load, as their file no longer holds them", None),
    "events": ("log rows are stored as events", "rows_read"),
    "events_in_future": ("events are dated in the future, and were set aside", "events"),
    "window_events": ("events fall in the window", "events"),
    "window_events_unmapped": ("window events have no grade in the rule, and count as 0", "window_events"),
    "window_pairs": ("pairs of user and item met in the window", None),
    "relevance_rows_merged": ("relevance rows repeat a pair, which keeps its highest grade", None),
    "rows_without_id": (
        "rows of the truth, the history or another table have a missing id, such as NULL or -1, and were dropped",
        None,
    ),
    "total_rows": ("rows hold the sums of the rows above, and were dropped", None),
    "pairs_without_value": ("pairs have no rating or value, and count as 0", "window_pairs"),
    "pairs_not_relevant": ("pairs have grade 0", "window_pairs"),
    "positive_pairs": ("pairs have a grade above 0", "window_pairs"),
    "relevant_pairs_seen": ("relevant pairs were seen before, and were removed", "positive_pairs"),
    "relevant_pairs": ("pairs are relevant", "positive_pairs"),
    "relevant_pairs_outside_catalogue": ("relevant pairs are outside the catalogue", "relevant_pairs"),
    "repeat_pairs": ("relevant pairs are items that the user had touched before", "relevant_pairs"),
    "new_pairs": ("relevant pairs are items that are new to the user", "relevant_pairs"),
    "history_rows_in_future": ("history rows lie after its end, and do not count for popularity", None),
    "steps": ("steps fall in the window", None),
    "steps_without_context": ("steps follow no earlier event, and are no requests", "steps"),
    "steps_reloaded": ("steps only repeat the one before, and are no requests", "steps"),
    "steps_with_nothing_relevant": ("steps have no relevant item, and are no requests", "steps"),
    "steps_not_drawn": ("steps were passed over, as one is drawn per user", "steps"),
    "baskets": ("baskets fall in the window", None),
    "baskets_of_one": ("baskets hold one item, and give no request", "baskets"),
    "baskets_too_large": ("baskets hold more than `max_basket` items, and give no request", "baskets"),
    "requests": ("requests have a relevant item, and are scored", None),
    "requests_with_nothing_relevant": ("requests have no relevant item, and are not scored", None),
    "requests_without_choice": (
        "scored requests reward all their items alike, whatever the order",
        "requests",
    ),
    "catalogue_items": ("items are in the catalogue", None),
    "recent_users": ("users have an event in the 28 days before the date", None),
    "users": ("users have a relevant item, and are scored", None),
    "users_cold": ("scored users have no history", "users"),
    "users_with_nothing_relevant": ("users have no relevant item, and are not scored", None),
    "users_without_attributes": ("scored users are not in the attribute file", "users"),
    "attribute_columns_skipped": ("attribute columns have too many values to segment by unasked", None),
    "impressions": ("impressions fall in the window", None),
    "impressions_repeated": ("impressions repeat an item within a request, and count once", "impressions"),
    "refused": ("refusals: the model was not scored, and `runs` says why", None),
    "users_served": ("scored users were served by the model itself", "users"),
    "users_on_fallback": ("scored users got the fallback", "users"),
    "users_without_list": ("scored users have no list, and score 0", "users"),
    "users_with_list_only": ("users have a list and nothing relevant", None),
    "requests_served": ("scored requests were served by the model itself", "requests"),
    "requests_on_fallback": ("scored requests got the fallback", "requests"),
    "requests_without_list": ("scored requests have no list, and score 0", "requests"),
    "requests_with_list_only": ("requests have a list, and are not among those to score", None),
    "repeat_pairs_found": (
        "relevant items that the user had touched before are in the top k",
        "repeat_pairs",
    ),
    "new_pairs_found": ("relevant items that are new to the user are in the top k", "new_pairs"),
    "shown_items_unscored": ("shown items have no score, and tie behind the others", None),
    "scores_not_probabilities": (
        "shown items have no score from 0 to 1, which metrics of probabilities need",
        None,
    ),
    "users_with_short_candidate_set": ("users lack negatives, which count as ranked first", "users"),
    "popular_negatives": ("scored negatives are items of above average popularity", None),
    "popular_negatives_due": ("negatives of a fresh draw of the declared sets are such items", None),
    "empty_lists": ("lists are empty", None),
    "list_rows_without_id": ("list rows are padding or have a missing id, and were dropped", None),
    "list_rows": ("list rows belong to users who were asked about", None),
    "list_rows_seen": ("list rows were seen before, and were removed", "list_rows"),
    "list_rows_excluded": (
        "list rows name an item that the catalogue excludes, and were removed",
        "list_rows",
    ),
    "list_rows_outside_catalogue": ("list rows name an unknown item, and waste their slot", "list_rows"),
    "list_rows_repeating_a_hit": ("list rows repeat a relevant item, and waste their slot", "list_rows"),
    "items_without_vector": ("catalogue items have no vector, and are not ranked", "catalogue_items"),
}
_SCHEMA = {"model": pl.String, "name": pl.String, "count": pl.Int64, "out_of": pl.Int64, "meaning": pl.String}


def quality_rows(counts: Mapping[str | None, Mapping[str, int]]) -> pl.DataFrame:
    """A row per count. `counts` is by model, and under None for what all models share."""
    order, shared = list(COUNTS), counts.get(None, {})
    rows = [
        (model, name, own[name], {**shared, **own}.get(COUNTS[name][1] or ""), COUNTS[name][0])
        for model, own in counts.items()
        for name in sorted(own, key=order.index)
    ]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def describe_count(count: int, out_of: int | None, meaning: str) -> str:
    """Return a count as a sentence.

    >>> describe_count(3, 12, "lists are empty")
    '3 (25.0%) lists are empty.'
    """
    number = f"{count:,} ({count / out_of:.1%})" if out_of else f"{count:,}"
    # The meanings are in the plural.
    return f"{meaning.capitalize()}: {number}." if count == 1 else f"{number} {meaning}."


def without_twins(quality: pl.DataFrame) -> pl.DataFrame:
    """Leave out a count of users where there is the same count of requests, which says more."""
    twin = pl.col("name").str.replace("^users_(served|on_fallback|without_list)$", "requests_$1")
    return quality.filter((twin == pl.col("name")) | ~twin.is_in(pl.col("name").implode()))
