"""Draft the [relevance] table."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from eval_core.configuration.value_types import event_name
from eval_core.pipeline.init.toml_lines import alternative, setting, toml_value
from eval_core.readers.survey import Survey
from eval_core.readers.survey.words import event_grade

_MOST_UNGRADED = 40


@dataclass(frozen=True)
class GradedEvent:
    """A kind of event, and the grade that its name suggests."""

    name: str
    rows: int
    grade: int
    is_understood: bool


def grade_events(rows_by_spelling: Mapping[str, int]) -> list[GradedEvent]:
    """Grade each event by its name, commonest first. Most of a log is never left out for its names alone."""
    rows_by_name = Counter[str]()
    grades: dict[str, int | None] = {}
    for spelling, rows in rows_by_spelling.items():
        rows_by_name[event_name(spelling)] += rows
        grades.setdefault(event_name(spelling), event_grade(spelling))
    if not any(grades.values()) and None not in grades.values():
        grades = dict.fromkeys(grades)  # Something must be relevant, so the names mean something else here.

    unknown_rows = sum(rows for name, rows in rows_by_name.items() if grades[name] is None)
    relevant_rows = sum(rows for name, rows in rows_by_name.items() if grades[name])
    unknown_grade = int(unknown_rows > relevant_rows)
    events = []
    for name, rows in rows_by_name.most_common():
        grade = grades[name]
        if grade is None:
            events.append(GradedEvent(name, rows, unknown_grade, is_understood=False))
        else:
            events.append(GradedEvent(name, rows, grade, is_understood=True))
    return events


def relevance_lines(survey: Survey, events: list[GradedEvent]) -> list[str]:
    if events:
        return _event_lines(events)
    if survey.ratings:
        return _rating_lines(*survey.ratings)
    return [
        "[relevance]",
        "# YOUR CHOICE: every item that a user has an event for gets grade 1. Or:",
        "# thresholds = [1, 2, 5]  # grades 1, 2 and 3, by the number of events",
    ]


def _rating_lines(lowest: float, highest: float) -> list[str]:
    lines = ["[relevance]", f"# YOUR CHOICE: the grade is the rating, from {lowest:g} to {highest:g}."]
    if lowest < 0:
        lines.append(setting("min_rating", 0, "a grade cannot be negative"))
    good = round(lowest + 0.7 * (highest - lowest))
    if max(lowest, 0) < good <= highest:
        lines.append(alternative("min_rating", good, "lower ratings are not relevant"))
    return lines


def _event_lines(events: list[GradedEvent]) -> list[str]:
    lines = [
        "# YOUR CHOICE: the grade of each event, guessed from its name. A user's strongest event for an item",
        "# counts, and 0 is not relevant.",
        "[relevance.events]",
    ]
    listed = [event for place, event in enumerate(events) if event.grade or place < _MOST_UNGRADED]
    for event in listed:
        key = toml_value(event.name)
        seen = f"{event.rows:,} seen"
        if event.is_understood:
            lines.append(setting(key, event.grade, seen if event.grade else f"{seen}; it shows no interest"))
            continue
        lines.append(setting(key, event.grade, f"{seen}; CHECK: its name does not say if it shows interest"))
        if not event.grade:
            lines.append(alternative(key, 1))
    if len(listed) < len(events):
        lines.append("# Rarer events are not listed, and get 0.")
    return lines
