"""Draft the [outcomes] table, in which every outcome is only offered."""

import re
from collections.abc import Sequence

from eval_core.pipeline.init.relevance_table import GradedEvent
from eval_core.pipeline.init.toml_lines import comment, toml_value
from eval_core.readers.survey.words import is_harm

_MOST_OFFERED = 6


def outcome_lines(events: Sequence[GradedEvent]) -> list[str]:
    """Offer each relevant event but the commonest, and each that looks like a harm."""
    relevant = [event for event in events if event.grade]
    rarer = sorted(relevant[1:], key=lambda event: -event.grade)
    harms = [event for event in events if is_harm(event.name)]
    by_name = {_name_of(event): event for event in (*rarer[:_MOST_OFFERED], *harms[:_MOST_OFFERED])}
    if len(events) < 2 or not by_name:
        return []
    lines = [
        "# YOUR CHOICE: what else to count on the same lists. Uncomment an outcome, and add a metric such as",
        comment(f'"recall(outcome={next(iter(by_name))})@10" under [evaluation].'),
        "[outcomes]",
    ]
    for name, event in by_name.items():
        harm = ", harm = true" if event in harms else ""
        lines.append(comment(f"{toml_value(name)} = {{ events = {{ {toml_value(event.name)} = 1 }}{harm} }}"))
    return lines


def _name_of(event: GradedEvent) -> str:
    """Return a word by which a metric can name the event."""
    return "_".join(re.findall(r"\w+", event.name))[:60] or "event"
