"""The counts of `data_quality`: everything that was dropped, merged, unserved or unknown."""

from collections.abc import Mapping

import polars as pl

from eval_core.tasks import TASKS, Count, Task

# The counts that all tasks share. A task adds its own, in `Task.counts`.
_OF_THE_INPUT = {
    "rows_read": Count("{rows|row} {were|was} read from the log's files, over all dates"),
    "rows_without_user": Count(
        "log {rows|row} {have|has} no user id and {were|was} dropped", "rows_read", "fault"
    ),
    "rows_without_item": Count(
        "log {rows|row} {have|has} no item id and {were|was} dropped", "rows_read", "fault"
    ),
    "rows_filtered": Count("log {rows|row} {were|was} left out by `where`", "rows_read", "routine"),
    "rows_malformed": Count(
        "log {rows|row} {are|is} malformed and {were|was} set aside", "rows_read", "fault"
    ),
    "rows_forgotten": Count("log {rows|row} {were|was} erased by `forget`", "rows_read"),
    "rows_repeated": Count(
        "log {rows|row} {repeat|repeats} a stored event and {were|was} not stored again", "rows_read"
    ),
    "events_removed": Count(
        "stored {events|event} {were|was} removed, because the log's files no longer hold {them|it}"
    ),
    "events": Count("log {rows|row} {are|is} stored as {events|an event}", "rows_read"),
    "events_in_future": Count(
        "{events|event} {are|is} dated in the future and {were|was} set aside", "events", "fault"
    ),
    "window_events": Count("{events|event} {fall|falls} in the window", "events"),
    "window_events_unmapped": Count(
        "{events in the window|event in the window} {have|has} no grade under [relevance] and {count|counts} as 0",
        "window_events",
        "routine",
    ),
    "events_without_value": Count(
        "{events in the window|event in the window} {lack|lacks} the value that other events of the same kind "
        "have, and {add|adds} nothing to an outcome",
        "window_events",
        "fault",
    ),
    "window_pairs": Count("user-item {pairs|pair} {occur|occurs} in the window"),
    "relevance_rows_merged": Count(
        "{rows|row} {repeat|repeats} a user-item pair, which keeps its highest grade", attention="routine"
    ),
    "rows_without_id": Count(
        "input {rows|row} {have|has} a missing id, such as NULL or -1, and {were|was} dropped",
        attention="fault",
    ),
    "total_rows": Count(
        "{rows|row} {hold|holds} the totals of the rows above and {were|was} dropped", attention="routine"
    ),
    "pairs_without_value": Count(
        "user-item {pairs|pair} {have|has} no rating or value and {get|gets} grade 0", "window_pairs", "fault"
    ),
    "pairs_not_relevant": Count("user-item {pairs|pair} {have|has} grade 0", "window_pairs"),
    "positive_pairs": Count("user-item {pairs|pair} {have|has} a grade above 0", "window_pairs"),
    "relevant_pairs_seen": Count(
        "relevant {items|item} {are|is} not scored, because the user had seen {them|it} before",
        "positive_pairs",
        "routine",
    ),
    "relevant_pairs_ineligible": Count(
        "relevant {items|item} {are|is} not scored, because {they were|it was} not eligible at the time of the "
        "request",
        "positive_pairs",
        "routine",
    ),
    "relevant_pairs_against_eligibility": Count(
        "relevant {items|item} {were|was} not eligible even when the user chose {them|it}, so check the eligibility "
        "table",
        "positive_pairs",
        "fault",
    ),
    "relevant_pairs": Count("relevant user-item {pairs|pair} {are|is} scored", "positive_pairs"),
    "relevant_pairs_outside_catalogue": Count(
        "relevant {items|item} {are|is} not in the catalogue", "relevant_pairs", "routine"
    ),
    "outcome_pairs_seen": Count(
        "{items|item} of an outcome {are|is} not scored, because the user had seen {them|it} before",
        attention="routine",
    ),
    "outcome_pairs_ineligible": Count(
        "{items|item} of an outcome {are|is} not scored, because {they were|it was} not eligible",
        attention="routine",
    ),
    "repeat_pairs": Count("relevant {items|item} {are|is} already in the user's history", "relevant_pairs"),
    "new_pairs": Count("relevant {items|item} {are|is} new to the user", "relevant_pairs"),
    "history_rows_in_future": Count(
        "history {rows|row} {are|is} dated in the future or long after the rest, and {do|does} not count for "
        "popularity",
        attention="fault",
    ),
}
_OF_THE_SPLIT = {
    "requests": Count("{requests|request} scored"),
    "requests_with_nothing_relevant": Count(
        "{requests|request} {have|has} no relevant item and {are|is} not scored", attention="routine"
    ),
    "requests_without_choice": Count(
        "scored {requests|request} {have|has} the same reward for every item, so no order is better than another",
        "requests",
    ),
    "catalogue_items": Count("{items|item} {are|is} in the catalogue"),
    "items_without_weight": Count(
        "relevant {items|item} {lack|lacks} the attribute that a metric weights by, and {weigh|weighs} 0",
        attention="fault",
    ),
    "recent_users": Count("{users|user} {have|has} an event in the 28 days before the date"),
    "users": Count("{users|user} scored"),
    "users_cold": Count("scored {users|user} {have|has} no history", "users"),
    "users_with_nothing_relevant": Count("{users|user} {have|has} no relevant item and {are|is} not scored"),
    "users_with_outcome_only": Count(
        "{users|user} {count|counts} only in the metrics of an outcome, having no other relevant item"
    ),
    "users_without_match_value": Count(
        "{users|user} {lack|lacks} an attribute that eligibility matches on, and {get|gets} only the items that are "
        "allowed to everyone",
        attention="fault",
    ),
    "users_with_unlisted_value": Count(
        "{users|user} {have|has} an attribute value that the eligibility table does not name, and {get|gets} only "
        "the items that are allowed to everyone",
        attention="routine",
    ),
    "match_values_without_user": Count(
        "{values|value} in the eligibility table {match|matches} no user and {allow|allows} nothing (an empty cell "
        "stands for everyone)",
        attention="routine",
    ),
    "users_without_attributes": Count(
        "scored {users|user} {are|is} not in the file of user attributes", "users"
    ),
    "attribute_columns_skipped": Count(
        "attribute {columns|column} {have|has} too many values to be used for segments by default",
        attention="routine",
    ),
    "impressions": Count("{impressions|impression} {fall|falls} in the window"),
    "impressions_repeated": Count(
        "{impressions|impression} {repeat|repeats} an item within a request and {are|is} not counted again",
        "impressions",
    ),
}
_OF_A_MODEL = {
    "refused": Count("{models were|model was} refused and not scored, and `runs` says why"),
    "users_served": Count("scored {users|user} {were|was} served by the model itself", "users"),
    "users_on_fallback": Count("scored {users|user} got the fallback", "users", "routine"),
    "users_without_list": Count(
        "scored {users|user} {have|has} no list and {score|scores} 0", "users", "fault"
    ),
    "users_with_list_only": Count("{users|user} {have|has} a list but no relevant item"),
    "requests_served": Count("scored {requests|request} {were|was} served by the model itself", "requests"),
    "requests_on_fallback": Count("scored {requests|request} got the fallback", "requests", "routine"),
    "requests_without_list": Count(
        "scored {requests|request} {have|has} no list and {score|scores} 0", "requests", "fault"
    ),
    "requests_with_list_only": Count(
        "{requests|request} {have|has} a list but {are|is} not among the scored requests"
    ),
    "outcome_requests_without_list": Count(
        "{users or requests|user or request} with relevant items only in an outcome {have|has} no list and "
        "{score|scores} 0 on that outcome",
        attention="fault",
    ),
    "repeat_pairs_found": Count(
        "relevant {items|item} that the user had touched before {are|is} in the top k", "repeat_pairs"
    ),
    "new_pairs_found": Count(
        "relevant {items|item} that {are|is} new to the user {are|is} in the top k", "new_pairs"
    ),
    "shown_items_unscored": Count(
        "shown {items|item} {have|has} no score and {are|is} ranked last", attention="fault"
    ),
    "scores_not_probabilities": Count(
        "shown {items|item} {have|has} no score from 0 to 1, which metrics of probabilities need",
        attention="fault",
    ),
    "users_with_short_candidate_set": Count(
        "{users|user} {have|has} too few scored negatives; the missing negatives count as ranked first",
        "users",
        "fault",
    ),
    "popular_negatives": Count("scored {negatives|negative} {are|is} more popular than the average item"),
    "popular_negatives_due": Count(
        "{negatives|negative} in a fresh draw of the declared candidates {are|is} more popular than the average item"
    ),
    "empty_lists": Count("{lists|list} {are|is} empty"),
    "list_rows_without_id": Count(
        "list {rows|row} {are|is} padding or {have|has} a missing id, and {were|was} dropped",
        attention="routine",
    ),
    "list_rows": Count("recommended {items|item} {are|is} in the lists that were evaluated"),
    "list_rows_seen": Count(
        "recommended {items|item} {were|was} removed, because the user had seen {them|it} before",
        "list_rows",
        "routine",
    ),
    "list_rows_excluded": Count(
        "recommended {items|item} {were|was} removed, because the catalogue excludes {them|it}", "list_rows"
    ),
    "list_rows_ineligible": Count(
        "recommended {items|item} {were|was} removed, because {they were|it was} not eligible",
        "list_rows",
        "routine",
    ),
    "list_rows_outside_catalogue": Count(
        "recommended {items|item} {are|is} unknown and {waste their slots|wastes its slot}",
        "list_rows",
        "routine",
    ),
    "list_rows_repeating_a_hit": Count(
        "recommended {items|item} {repeat|repeats} a relevant item of the same list and "
        "{waste their slots|wastes its slot}",
        "list_rows",
        "fault",
    ),
    "sources_not_scored": Count(
        "{sources|source} {were|was} refused or not expected on this date, so the stages are not measured",
        attention="fault",
    ),
    "items_without_vector": Count(
        "catalogue {items|item} {have|has} no vector and {are|is} not ranked", "catalogue_items"
    ),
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
    """Return a row of `data_quality` as a sentence.

    >>> describe_count(3, 12, "lists are empty"), describe_count(1, None, "users scored")
    ('3 lists (25.0%) are empty.', '1 user scored.')
    """
    known = (kind for task in TASKS.values() for kind in known_counts(task).values())
    # A run of an earlier version, or of a plugin that is gone, has words of its own.
    kind = next((kind for kind in known if kind.meaning == meaning), Count(meaning))
    return kind.sentence(count, out_of)


def without_twins(quality: pl.DataFrame) -> pl.DataFrame:
    """Leave out a count of users where there is the same count of requests, which says more."""
    names = set(quality["name"])
    needless = [of_users for of_users, of_requests in _TWINS.items() if of_requests in names]
    return quality.filter(~pl.col("name").is_in(needless))
