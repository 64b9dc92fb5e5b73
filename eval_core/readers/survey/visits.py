"""Find how a log's events hang together: its sessions, the tasks that it allows, and whether users repeat."""

from dataclasses import dataclass

from eval_core.common.sqlfiles import identifier, statement
from eval_core.readers.column_names import usual_columns
from eval_core.readers.survey.guesses import Guess, Option
from eval_core.readers.survey.sample import Sample

_ENOUGH = 0.1  # of steps that follow another, or of items that join another in a basket


@dataclass(frozen=True)
class Visits:
    """How a log's events hang together."""

    session: Guess
    has_sequences: bool
    has_baskets: bool
    new_item_share: float  # of the last window's users, those who met an item that was new to them


def survey_visits(sample: Sample, user: str, item: str, time: str, window_days: int) -> Visits:
    def has_sequences(*keys: str) -> bool:
        return sample.further_values(time, *keys) >= _ENOUGH * sample.distinct(user, time)

    def has_baskets(*keys: str) -> bool:
        return sample.further_values(item, *keys) >= _ENOUGH * sample.distinct(user, time, item)

    new_item_share = _new_item_share(sample, user, item, time, window_days)
    named = usual_columns(list(sample.columns), "session")
    if not named:
        return Visits(Guess(), has_sequences(user), has_baskets(user, time), new_item_share)
    session = named[0]
    if has_sequences(user) and not has_sequences(user, session):
        # A step must follow another in its session, so orders as sessions would leave next to none.
        offer = Option(session, 'most of these sessions have only one time, which does not suit "next_item"')
        return Visits(Guess(others=[offer]), True, has_baskets(user, time), new_item_share)
    return Visits(
        Guess(Option(session)), has_sequences(user, session), has_baskets(user, session), new_item_share
    )


def _new_item_share(sample: Sample, user: str, item: str, time: str, window_days: int) -> float:
    times = sample.time_sql(time)
    if not times:
        return 1.0
    query = statement(
        "survey/users_with_new_items",
        user=identifier(user),
        item=identifier(item),
        time=times,
        rows=sample.scan.rows(),
    )
    return float(sample.scan.value(query, window_days))
