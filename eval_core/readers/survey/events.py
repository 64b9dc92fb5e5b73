"""Guess which column holds the kind of event, and count the kinds."""

import re
from collections.abc import Collection

from eval_core.common.sqlfiles import identifier
from eval_core.readers.column_names import trust_in_name, usual_columns
from eval_core.readers.parsing.scans import Scan
from eval_core.readers.survey.guesses import Guess, Option
from eval_core.readers.survey.sample import Column, Sample
from eval_core.readers.survey.words import event_grade

_MOST_KINDS = 1_000


def guess_event(sample: Sample, taken: Collection[str], user: str, item: str) -> Guess:
    """Take the column whose values best say what a user did with an item."""
    free = [column for column in sample.columns.values() if column.name not in taken]
    # Rows without an item, such as a tracker's page pings, are no events.
    kinds = {
        column.name: sample.counts(column.name, item) for column in free if column.distinct <= _MOST_KINDS
    }
    understood = {name: _share_understood(counts) for name, counts in kinds.items()}
    mostly_understood = {name for name, share in understood.items() if share >= 0.5}

    def could_be_event(column: Column) -> bool:
        if sum(kinds.get(column.name, {}).values()) < sample.columns[item].filled / 2:
            return False
        if trust_in_name(column.name, "event"):
            # A `type` may be the item's, and a watch then no event.
            return column.name in mostly_understood or not sample.describes(column.name, item)
        if sample.has_header:
            says_enough = column.name in mostly_understood and column.distinct > 1
        else:
            says_enough = _are_words(kinds[column.name]) and column.distinct < column.filled
        return says_enough and not any(sample.describes(column.name, key) for key in (user, item))

    def likeness(column: Column) -> tuple[bool, bool, float, int, int]:
        name = column.name
        trust = trust_in_name(name, "event")
        return name in mostly_understood, trust > 0, understood[name], trust, len(kinds[name])

    possible = sorted(filter(could_be_event, free), key=likeness, reverse=True)
    if not possible:
        named = usual_columns([name for name in sample.types if name not in taken], "event")
        return Guess(Option("", f"{named[0]} does not tell kinds of event apart")) if named else Guess()
    chosen, *others = (column.name for column in possible)
    if others:
        doubt = (
            f"{' or '.join(others)} could also be the event column. If you choose it, grade its values under "
            "[relevance.events]."
        )
    elif not trust_in_name(chosen, "event"):
        doubt = "no column has a usual name for the event, so this is a guess."
    else:
        doubt = ""
    return Guess(Option(chosen), doubt=doubt)


def count_events(scan: Scan, event: str, item: str) -> dict[str, int]:
    """Count a whole file's rows that have an item, by the kind of event as it is spelled."""
    has_item = f"trim({identifier(item)}::varchar) <> ''"
    name = f"trim({identifier(event)}::varchar)"
    names = f"select {name} as name from {scan.rows()} where not ({scan.is_filler()}) and {has_item}"
    query = f"select name, count(*) from ({names}) where name <> '' group by 1 order by 2 desc, 1 limit {_MOST_KINDS}"
    return dict(scan.connection.execute(query).fetchall())


def _share_understood(counts: dict[str, int]) -> float:
    understood = sum(rows for name, rows in counts.items() if event_grade(name) is not None)
    return understood / max(1, sum(counts.values()))


def _are_words(values: Collection[str]) -> bool:
    return all(re.fullmatch(r"[A-Za-z_ -]+", value) for value in values)
