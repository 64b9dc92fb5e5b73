"""Draft a first nightrank.toml from a survey of the log."""

import json
import os
from pathlib import Path

from eval_core.common.spelling import plain
from eval_core.errors import InputError
from eval_core.readers.sources.files import is_remote
from eval_core.readers.sources.remote import redact
from eval_core.readers.survey import Survey, survey_log

_MOST_EVENT_NAMES = 40
_GRADES = {
    1: "view pageview productview viewitem detail detailview click clickitem selectitem pv open play read watch",
    2: "cart addtocart addcart cartadd basket addtobasket wishlist addtowishlist like fav favorite favourite "
    "save share bookmark checkout begincheckout",
    3: "purchase order buy transaction booking conversion subscribe",
}
_GRADE_BY_NAME = {name: grade for grade, names in _GRADES.items() for name in names.split()}

_OPENING = """\
# Paths are relative to this file. `nightrank check` shows how everything is read.
warehouse = "warehouse"
timezone = "UTC"  # where your days start, and the zone of times that carry none
"""
_EVALUATION = """\
[evaluation]
{tasks}window = "7d"  # relevance comes from this long after each date
metrics = ["ndcg@10", "map@10", "mrr@10", "precision@10", "recall@10", "hit_rate@10"]
# YOUR CHOICE: what counts as seen. "exclude" takes the items in a user's history out of their
# relevance and their list, which suits films and articles. Where people buy the same things again,
# use "keep", or narrow it, as in seen = {{ {events}within = "30d" }}.
seen = "exclude"
"""
_CLOSING = """\
# The baselines popular and random are always scored. Add a table for each model of yours:
# [models.als]
# path = "recs/als/{date}.parquet"  # user_id, item_id, rank; a file per date, trained on data before it

[gate]
margin = 0.02  # a retrained model may be worse by this share and still pass
"""


def draft_configuration(log_path: str, folder: Path, table: str | None = None) -> str:
    """Return a configuration to be saved in `folder`. The log's path is as the user typed it."""
    if redact(log_path) != log_path:
        raise InputError(
            f"{redact(log_path)} holds a secret, which should not be saved in the configuration. Put the URL in an "
            "environment variable, and name that in single quotes: nightrank init '${SHOP_DATABASE}'"
        )
    survey = survey_log(log_path, table)
    strongest = max(survey.events, key=_grade, default=None)
    events = f"events = [{_text(strongest)}], " if strongest else ""
    path = _path_from(folder, log_path)
    evaluation = _EVALUATION.format(tasks=_tasks(survey), events=events)
    tables = [_log_table(survey, path), _items_table(survey, path), _relevance_table(survey), evaluation]
    return "\n".join([_OPENING, *filter(None, tables), _CLOSING])


def _log_table(survey: Survey, path: str) -> str:
    lines = ["[log]", f"path = {_text(path)}"]
    if survey.first_day and survey.query:
        lines += [
            "# It is fetched a day at a time, so the time column needs an index.",
            f"query = {_text(survey.query)}",
        ]
        lines.append(f"from = {survey.first_day}  # the first day to fetch")
    elif survey.query:
        lines += ["# The events are nested. This makes a row of each.", f"query = {_text(survey.query)}"]
    if survey.guessed:
        lines.append(f"# CHECK: guessed from the order and look of the columns: {', '.join(survey.guessed)}.")
        lines.append(f"# The first row is {_text(survey.first_row)}")
    lines.append(_columns(survey.columns))
    if survey.time_formats:
        lines.append("# YOUR CHOICE: the dates could be day first or month first. Uncomment one.")
        lines += [f"# time_format = {_text(form)}" for form in survey.time_formats]
    for column, rows in survey.negative_amounts.items():
        name = column if column.isidentifier() else '"' + column.replace('"', '""') + '"'
        lines.append(f"# YOUR CHOICE: {rows:,} rows have a negative {_text(column)}. A return is not a hit.")
        lines.append(f"where = {_text(f'{name} > 0')}")
    return "\n".join(lines) + "\n"


def _items_table(survey: Survey, path: str) -> str:
    if not survey.item_columns:
        return ""
    if survey.first_day:  # the log's table would be read whole each night
        return (
            "# Titles and attributes, from a table with a row for each item:\n"
            f'# [items]\n# path = {_text(path)}\n# query = "select item_id, title, category from products"\n'
        )
    return (
        "# Titles and attributes. Without a path they come from the log, and each item gets its commonest.\n"
        f"[items]\n{_columns(survey.item_columns)}\nattributes = {_text(survey.item_attributes)}\n"
    )


def _tasks(survey: Survey) -> str:
    """Return a line for each task that the log allows."""
    tasks = {
        "next_item": (survey.has_sequences, "what comes next, given the events so far"),
        "related_items": (survey.has_baskets, "what goes with an item, as on a product page"),
    }
    lines = [
        f'# task = "{task}"  # {meaning}\n' for task, (is_allowed, meaning) in tasks.items() if is_allowed
    ]
    opening = (
        '# YOUR CHOICE: what is ranked. The default, "user", is one list per user, as for an email. Or:\n'
    )
    return "".join([opening, *lines]) if lines else ""


def _columns(columns: dict[str, str | int]) -> str:
    return f"columns = {{ {', '.join(f'{role} = {_text(column)}' for role, column in columns.items())} }}"


def _relevance_table(survey: Survey) -> str:
    if survey.events:
        return _event_grades(survey.events)
    if survey.ratings:
        low, high = survey.ratings
        return (
            f"# YOUR CHOICE: the grade is the rating, from {low:g} to {high:g}. To count low ones as not\n"
            f"# relevant, uncomment both lines.\n# [relevance]\n# min_rating = {round(low + 0.7 * (high - low))}\n"
        )
    return (
        "# YOUR CHOICE: every item that a user has an event for gets grade 1. For grades 1, 2 and 3 by the\n"
        "# number of events, uncomment both lines.\n# [relevance]\n# thresholds = [1, 2, 5]\n"
    )


def _event_grades(events: dict[str, int]) -> str:
    shown = dict(list(events.items())[:_MOST_EVENT_NAMES])
    lines = [
        "# YOUR CHOICE: the grade of each event, guessed from its name. A user's strongest event for an item",
        "# counts, and 0 is not relevant.",
        "[relevance.events]",
    ]
    for name, rows in shown.items():
        # With one kind of event there is nothing to tell apart.
        grade = _grade(name) or int(len(events) == 1)
        lines.append(
            f"{_text(name)} = {grade}  # {rows:,} seen{'' if grade else '; not a name for interest'}"
        )
    if len(events) > len(shown):
        lines.append("# Rarer events are not listed, and get 0.")
    if len(events) > 1 and not any(map(_grade, shown)):
        lines.append("# No name was recognised: give at least one event a grade above 0.")
    return "\n".join(lines) + "\n"


def _grade(event: str) -> int:
    name = plain(event)
    stems = (name, name.removesuffix("s"), name.removesuffix("d"), name.removesuffix("ed"))
    return max(_GRADE_BY_NAME.get(stem, 0) for stem in stems)


def _path_from(folder: Path, path: str) -> str:
    """Return the path relative to the folder, unless it is a URL or an absolute path outside it."""
    if (
        is_remote(path)
        or path.startswith("${")
        or (Path(path).is_absolute() and not Path(path).is_relative_to(folder.absolute()))
    ):
        return path
    return os.path.relpath(Path(path).expanduser(), folder)


def _text(value: str | int | list[str]) -> str:
    """Return a TOML value. JSON's escapes are TOML's too."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
