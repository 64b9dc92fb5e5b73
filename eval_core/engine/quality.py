"""The counts of `data_quality`: everything that was dropped, merged, unserved or unknown."""

from collections.abc import Mapping

import polars as pl

from eval_core.tasks import Count, Task

# Those that all tasks share. A task adds its own, in `Task.counts`.
_OF_THE_INPUT = {
    "rows_read": Count("rows were read from the log's files, over all dates"),
    "rows_without_user": Count("log rows have no user, and were dropped", "rows_read", "fault"),
    "rows_without_item": Count("log rows have no item, and were dropped", "rows_read", "fault"),
    "rows_filtered": Count("log rows were left out by `where`", "rows_read", "routine"),
    "rows_malformed": Count("log rows are malformed, and were kept aside", "rows_read", "fault"),
    "rows_forgotten": Count("log rows were erased by `forget`", "rows_read"),
    "rows_repeated": Count("log rows repeat a stored event, and count once", "rows_read"),
    "events_removed": Count("stored events were removed by this load, as their file no longer holds them"),
    "events": Count("log rows are stored as events", "rows_read"),
    "events_in_future": Count("events are dated in the future, and were set aside", "events", "fault"),
    "window_events": Count("events fall in the window", "events"),
    "window_events_unmapped": Count(
        "window events have no grade in the rule, and count as 0", "window_events", "routine"
    ),
    "events_without_value": Count(
        "window events lack the value that others of their kind have, and add nothing to an outcome",
        "window_events",
        "fault",
    ),
    "window_pairs": Count("pairs of user and item met in the window"),
    "relevance_rows_merged": Count(
        "relevance rows repeat a pair, which keeps its highest grade", attention="routine"
    ),
    "rows_without_id": Count(
        "rows of the truth, the history or another table have a missing id, such as NULL or -1, and were dropped",
        attention="fault",
    ),
    "total_rows": Count("rows hold the sums of the rows above, and were dropped", attention="routine"),
    "pairs_without_value": Count("pairs have no rating or value, and count as 0", "window_pairs", "fault"),
    "pairs_not_relevant": Count("pairs have grade 0", "window_pairs"),
    "positive_pairs": Count("pairs have a grade above 0", "window_pairs"),
    "relevant_pairs_seen": Count(
        "relevant pairs were seen before, and were removed", "positive_pairs", "routine"
    ),
    "relevant_pairs_ineligible": Count(
        "relevant pairs were not eligible at the time of their request, and were removed",
        "positive_pairs",
        "routine",
    ),
    "relevant_pairs_against_eligibility": Count(
        "relevant pairs were not eligible even when the user chose them, so check the table of eligibility",
        "positive_pairs",
        "fault",
    ),
    "relevant_pairs": Count("pairs are relevant", "positive_pairs"),
    "relevant_pairs_outside_catalogue": Count(
        "relevant pairs are outside the catalogue", "relevant_pairs", "routine"
    ),
    "outcome_pairs_seen": Count(
        "pairs of an outcome were seen before, and were removed", attention="routine"
    ),
    "outcome_pairs_ineligible": Count(
        "pairs of an outcome were not eligible, and were removed", attention="routine"
    ),
    "repeat_pairs": Count("relevant pairs are items that the user had touched before", "relevant_pairs"),
    "new_pairs": Count("relevant pairs are items that are new to the user", "relevant_pairs"),
    "history_rows_in_future": Count(
        "history rows lie after its end, and do not count for popularity", attention="fault"
    ),
}
_OF_THE_SPLIT = {
    "requests": Count("requests have a relevant item, and are scored"),
    "requests_with_nothing_relevant": Count(
        "requests have no relevant item, and are not scored", attention="routine"
    ),
    "requests_without_choice": Count(
        "scored requests reward all their items alike, whatever the order", "requests"
    ),
    "catalogue_items": Count("items are in the catalogue"),
    "items_without_weight": Count(
        "relevant items lack an attribute that a metric weights by, and weigh 0", attention="fault"
    ),
    "recent_users": Count("users have an event in the 28 days before the date"),
    "users": Count("users have a relevant item, and are scored"),
    "users_cold": Count("scored users have no history", "users"),
    "users_with_nothing_relevant": Count("users have no relevant item, and are not scored"),
    "users_with_outcome_only": Count(
        "users have a relevant item only of some outcome, and count only in its metrics"
    ),
    "users_without_match_value": Count(
        "users lack an attribute that eligibility matches, and get only the items that are allowed to all",
        attention="fault",
    ),
    "users_with_unlisted_value": Count(
        "users have a value that no row of eligibility names, and get only the items that are allowed to all",
        attention="routine",
    ),
    "match_values_without_user": Count(
        "values in the table of eligibility belong to no user, and allow nothing (an empty cell stands for all)",
        attention="routine",
    ),
    "users_without_attributes": Count("scored users are not in the attribute file", "users"),
    "attribute_columns_skipped": Count(
        "attribute columns have too many values to segment by unasked", attention="routine"
    ),
    "impressions": Count("impressions fall in the window"),
    "impressions_repeated": Count(
        "impressions repeat an item within a request, and count once", "impressions"
    ),
}
_OF_A_MODEL = {
    "refused": Count("refusals: the model was not scored, and `runs` says why"),
    "users_served": Count("scored users were served by the model itself", "users"),
    "users_on_fallback": Count("scored users got the fallback", "users", "routine"),
    "users_without_list": Count("scored users have no list, and score 0", "users", "fault"),
    "users_with_list_only": Count("users have a list and nothing relevant"),
    "requests_served": Count("scored requests were served by the model itself", "requests"),
    "requests_on_fallback": Count("scored requests got the fallback", "requests", "routine"),
    "requests_without_list": Count("scored requests have no list, and score 0", "requests", "fault"),
    "requests_with_list_only": Count("requests have a list, and are not among those to score"),
    "outcome_requests_without_list": Count(
        "users or requests that only an outcome judges have no list, and score 0 on it", attention="fault"
    ),
    "repeat_pairs_found": Count(
        "relevant items that the user had touched before are in the top k", "repeat_pairs"
    ),
    "new_pairs_found": Count("relevant items that are new to the user are in the top k", "new_pairs"),
    "shown_items_unscored": Count("shown items have no score, and tie behind the others", attention="fault"),
    "scores_not_probabilities": Count(
        "shown items have no score from 0 to 1, which metrics of probabilities need", attention="fault"
    ),
    "users_with_short_candidate_set": Count(
        "users lack negatives, which count as ranked first", "users", "fault"
    ),
    "popular_negatives": Count("scored negatives are items of above average popularity"),
    "popular_negatives_due": Count("negatives of a fresh draw of the declared sets are such items"),
    "empty_lists": Count("lists are empty"),
    "list_rows_without_id": Count(
        "list rows are padding or have a missing id, and were dropped", attention="routine"
    ),
    "list_rows": Count("list rows belong to users who were asked about"),
    "list_rows_seen": Count("list rows were seen before, and were removed", "list_rows", "routine"),
    "list_rows_excluded": Count(
        "list rows name an item that the catalogue excludes, and were removed", "list_rows"
    ),
    "list_rows_ineligible": Count(
        "list rows name an ineligible item, and were removed", "list_rows", "routine"
    ),
    "list_rows_outside_catalogue": Count(
        "list rows name an unknown item, and waste their slot", "list_rows", "routine"
    ),
    "list_rows_repeating_a_hit": Count(
        "list rows repeat a relevant item, and waste their slot", "list_rows", "fault"
    ),
    "sources_not_scored": Count(
        "sources were refused or are not expected on this date, so the stages are not measured",
        attention="fault",
    ),
    "items_without_vector": Count("catalogue items have no vector, and are not ranked", "catalogue_items"),
}
# Counts of users, each with the same count of requests.
_TWINS = {
    "users_served": "requests_served",
    "users_on_fallback": "requests_on_fallback",
    "users_without_list": "requests_without_list",
}
_SCHEMA = {"model": pl.String, "name": pl.String, "count": pl.Int64, "out_of": pl.Int64, "meaning": pl.String}


def known_counts(task: Task | type[Task] | None) -> dict[str, Count]:
    """Return the shared counts and those of the task, in the order of their rows."""
    return {**_OF_THE_INPUT, **(task.counts if task else {}), **_OF_THE_SPLIT, **_OF_A_MODEL}


def quality_rows(counts: Mapping[str | None, Mapping[str, int]], task: Task) -> pl.DataFrame:
    """Return a row per count. `counts` is by model, and under None for what all models share."""
    known = known_counts(task)
    order = list(known)
    rows = []
    for model, numbers in counts.items():
        wholes = {**counts.get(None, {}), **numbers}
        for name in sorted(numbers, key=order.index):
            count = known[name]
            rows.append((model, name, numbers[name], wholes.get(count.out_of or ""), count.meaning))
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
    names = set(quality["name"])
    needless = [of_users for of_users, of_requests in _TWINS.items() if of_requests in names]
    return quality.filter(~pl.col("name").is_in(needless))
