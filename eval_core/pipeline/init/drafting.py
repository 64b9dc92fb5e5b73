"""Write the tables of a first configuration."""

import os
from pathlib import Path

from eval_core.errors import InputError
from eval_core.hiding import redact
from eval_core.pipeline.init.outcomes_table import outcome_lines
from eval_core.pipeline.init.relevance_table import GradedEvent, grade_events, relevance_lines
from eval_core.pipeline.init.toml_lines import alternative, comment, guess_lines, setting, toml_value
from eval_core.readers.sources.database_files import seen_from
from eval_core.readers.sources.remote import is_remote
from eval_core.readers.survey import Survey, survey_log
from eval_core.tasks.shard import SMALL_SHARE

_OPENING = """\
# Paths are relative to this file. `nightrank check` shows how everything is read.
# A commented setting is an alternative. To use it, uncomment it and remove any other line that sets its key.
warehouse = "warehouse"
timezone = "UTC"  # where your days start, and the zone of times that carry none
"""
_CLOSING = """\
# The baselines popular and random are always scored. Add a table for each model of yours, such as:
#   [models.als]
#   path = "recs/als/{date}.parquet"  # user_id, item_id, rank; a file per date, trained on data before it

[gate]
margin = 0.02  # a retrained model may be worse by this share and still pass
"""


def draft_configuration(
    log_path: str, folder: Path, table: str | None = None, sheet: str | None = None
) -> str:
    """Return a configuration to be saved in `folder`. The log's path is as the user typed it."""
    if redact(log_path) != log_path:
        raise InputError(
            f"{redact(log_path)} may hold a secret, which should not be saved in the configuration. Put the URL "
            "in an environment variable, and name that in single quotes: nightrank init '${SHOP_DATABASE}'"
        )
    survey = survey_log(log_path, table, sheet)
    events = grade_events(survey.events)
    path = _path_from(folder, log_path)
    tables = [
        _log_lines(survey, path, sheet),
        _items_lines(survey, path),
        relevance_lines(survey, events),
        outcome_lines(events),
        _evaluation_lines(survey, events),
    ]
    texts = ["\n".join(lines) + "\n" for lines in tables if lines]
    return "\n".join([_OPENING, *texts, _CLOSING])


def _log_lines(survey: Survey, path: str, sheet: str | None) -> list[str]:
    lines = ["[log]", setting("path", path)]
    if sheet:
        lines.append(setting("sheet", sheet))
    if survey.first_day and survey.query:
        lines.append("# It is fetched a day at a time, so the time column needs an index.")
        lines.append(setting("query", survey.query))
        lines.append(f"from = {survey.first_day}  # the first day to fetch")
    elif survey.query:
        lines.append("# The events are nested. This makes a row of each.")
        lines.append(setting("query", survey.query))
    if any(guess.doubt for guess in survey.columns.values()):
        lines.append(comment(f"The first row is: {survey.first_row}"))
    for role, guess in survey.columns.items():
        lines += guess_lines(f"columns.{role}", guess, survey.positions)
    if survey.time_formats:
        lines.append("# YOUR CHOICE: the dates could be day first or month first. Uncomment one.")
        lines += [alternative("time_format", form) for form in survey.time_formats]
    return lines + guess_lines("where", survey.where, {})


def _items_lines(survey: Survey, path: str) -> list[str]:
    if not survey.title:
        return []
    if survey.first_day:  # the log's table would be read whole each night
        return [
            "# Titles and attributes come from a table with a row for each item, such as:",
            "#   [items]",
            f"#   path = {toml_value(path)}",
            '#   query = "select item_id, title, category from products"',
        ]
    lines = [
        "# Titles and attributes. Without a path they come from the log, where an item's commonest value counts.",
        "[items]",
    ]
    item = survey.columns["item"]
    if not item.others:  # Left out, it follows whichever is chosen under [log].
        lines.append(setting("columns.item", item.column))
    return [*lines, setting("columns.title", survey.title), setting("attributes", survey.item_attributes)]


def _evaluation_lines(survey: Survey, events: list[GradedEvent]) -> list[str]:
    return [
        "[evaluation]",
        *_task_lines(survey),
        setting("window", f"{survey.window_days}d", "models are judged on what users do in this many days"),
        'metrics = ["ndcg@10", "map@10", "mrr@10", "precision@10", "recall@10", "hit_rate@10"]',
        *_seen_lines(survey, events),
    ]


def _task_lines(survey: Survey) -> list[str]:
    """Return a line for each task that the log allows."""
    lines = []
    if survey.visits.has_sequences:
        lines.append(alternative("task", "next_item", "what comes next, given the events so far"))
    if survey.visits.has_baskets:
        lines.append(alternative("task", "related_items", "what goes with an item, as on a product page"))
    opening = '# YOUR CHOICE: what is ranked. The default, "user", is one list per user, as for an email. Or:'
    return [opening, *lines] if lines else []


def _seen_lines(survey: Survey, events: list[GradedEvent]) -> list[str]:
    opening = (
        "# YOUR CHOICE: whether items that a user has already seen can be recommended, and count as hits."
    )
    if survey.visits.new_item_share < SMALL_SHARE:
        remark = f"they count, as only {survey.visits.new_item_share:.0%} of a window's users try a new item"
        return [opening, setting("seen", "keep", remark)]
    lines = [
        opening,
        setting("seen", "exclude", "only new items count, which suits films and articles"),
        alternative("seen", "keep", "seen items count too, for shops where people buy the same things again"),
    ]
    if not events:
        return [*lines, '# seen = { within = "30d" }  # only those seen lately are excluded']
    strongest = toml_value([max(events, key=lambda event: event.grade).name])
    remark = "only those with such an event lately are excluded"
    return [*lines, f'# seen = {{ events = {strongest}, within = "30d" }}  # {remark}']


def _path_from(folder: Path, path: str) -> str:
    """Return the path relative to the folder, unless it is a URL or an absolute path outside it."""
    if is_remote(path):
        return path if folder.absolute() == Path.cwd() else seen_from(Path(), path)
    is_outside = Path(path).is_absolute() and not Path(path).is_relative_to(folder.absolute())
    if is_outside or path.startswith("${"):
        return path
    return os.path.relpath(Path(path).expanduser(), folder)
