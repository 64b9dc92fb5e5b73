"""Guess the columns that every log needs: the user, the item and the time."""

from collections.abc import Collection

from eval_core.common.plurals import counted
from eval_core.common.spelling import normalised_name
from eval_core.errors import InputError
from eval_core.readers.column_names import NAMES_WITHOUT_VALUES, trust_in_name, usual_columns, usual_names
from eval_core.readers.possible_grades import are_flags
from eval_core.readers.survey.guesses import Guess, Option
from eval_core.readers.survey.sample import Column, Sample
from eval_core.readers.survey.words import endings_of

_FEW_VALUES = 12  # as a scale, a month or a kind of device has


def guess_required(sample: Sample) -> dict[str, Guess]:
    """Return a guess for the user, the item and the time."""
    by_name = {role: _id_by_name(sample, role) for role in ("user", "item")}
    guesses = {role: guess for role, guess in by_name.items() if guess}
    guesses["time"] = _time(sample, [guess.column for guess in guesses.values()])
    for role in ("user", "item"):
        if role not in guesses:
            guesses[role] = _id_by_values(sample, role, guesses)
    _prefer_a_fuller_user(sample, guesses)
    return {role: guesses[role] for role in ("user", "item", "time")}


def _id_by_name(sample: Sample, role: str) -> Guess | None:
    """Take the most trusted name, unless another is filled twice as often."""
    named = [column for column in sample.columns.values() if trust_in_name(column.name, role)]
    if not named:
        return None
    named.sort(key=lambda column: trust_in_name(column.name, role), reverse=True)
    # With sessions for users, nobody has a history. So they are only offered.
    lasting = [
        column for column in named if normalised_name(column.name) not in usual_names("session")
    ] or named
    chosen = next(column for column in lasting if not any(_is_far_fuller(other, column) for other in lasting))
    others = [
        column
        for column in named
        if column is not chosen
        and (
            trust_in_name(column.name, role) >= trust_in_name(chosen.name, role)
            or column.identified_share > chosen.identified_share
        )
    ]
    return _id_guess(chosen, others, f"more than one column could be the {role}." if others else "")


def _id_by_values(sample: Sample, role: str, guesses: dict[str, Guess]) -> Guess:
    """Take the column that looks most like an id. Among equals, the user comes before the item."""
    taken = [guess.column for guess in guesses.values()]
    partner = guesses.get("item" if role == "user" else "user")
    possible = _possible_ids(sample, taken, guesses["time"].column)
    if not possible:
        raise _missing(sample, role)

    def evidence(column: Column) -> tuple[int, ...]:
        return (
            max((trust_in_name(ending, role) for ending in endings_of(column.name)), default=0),
            normalised_name(column.name) not in NAMES_WITHOUT_VALUES,
            column.distinct < column.filled,  # unlike a row number
            partner is None or _are_independent(sample, column.name, partner.column),
        )

    def hints(column: Column) -> tuple[bool, bool]:
        return _ends_in_id(column.name), column.distinct > _FEW_VALUES

    best = max(map(evidence, possible))
    equals = sorted((column for column in possible if evidence(column) == best), key=hints, reverse=True)
    # Without a partner yet, the likeliest two are the user and the item, and hints cannot tell which is which.
    chosen = equals[0] if partner else min(equals[:2], key=possible.index)
    others = [column for column in equals if column is not chosen and column.distinct > _FEW_VALUES]
    return _id_guess(chosen, others, f"no column has a usual name for the {role}, so this is a guess.")


def _prefer_a_fuller_user(sample: Sample, guesses: dict[str, Guess]) -> None:
    """Where most rows lack the user, take an id of any name that they have, such as a device's."""
    user = sample.columns[guesses["user"].column]
    if user.identified_share >= 0.5:
        return
    taken = [guess.column for guess in guesses.values()]
    fuller_ids = [
        column
        for column in _possible_ids(sample, taken, guesses["time"].column)
        if _ends_in_id(column.name)
        and not _is_short_lived_id(column.name)
        and _is_far_fuller(column, user)
        and _FEW_VALUES < column.distinct < column.filled
    ]
    with sample.without_placeholder(user.name):  # It would count as a second owner of every device.
        stand_ins = [column for column in fuller_ids if sample.determines(column.name, user.name)]
    if stand_ins:
        # A user has more visits than devices, so the fewest values mark the id that lasts longest.
        chosen, *others = sorted(stand_ins, key=lambda column: column.distinct)
        guesses["user"] = _id_guess(chosen, [user, *others], f"most rows have no {user.name}.")
    elif user.identified_share < user.filled_share:
        doubt = (
            f"most rows have the same {user.name}. If that means an unknown user, leave it out with `where`."
        )
        guesses["user"].doubt = doubt


def _is_short_lived_id(name: str) -> bool:
    """Return whether it is the id of a session, a request or an event, none of which lasts as a user does."""
    return not usual_names("session", "request", "id").isdisjoint([normalised_name(name), *endings_of(name)])


def _are_independent(sample: Sample, first: str, second: str) -> bool:
    """Return whether neither column determines the other, as holds for users and items."""
    return not sample.determines(first, second) and not sample.determines(second, first)


def _is_far_fuller(column: Column, other: Column) -> bool:
    """Return whether the other column lacks an id in most of the rows that this one could identify."""
    return column.identified_share > 2 * other.identified_share


def _ends_in_id(name: str) -> bool:
    return normalised_name(name).endswith("id")


def _possible_ids(sample: Sample, taken: Collection[str], time: str) -> list[Column]:
    return [
        column
        for column in sample.columns.values()
        if column.name not in taken
        and not (column.is_numeric and column.fractions)
        and not (sample.has_header and column.distinct <= 3 and are_flags(sample.counts(column.name)))
        and not _is_another_time(sample, column, time)
    ]


def _is_another_time(sample: Sample, column: Column, time: str) -> bool:
    """Return whether it holds times. A long id can pass for one, so numbers must fall in the log's years."""
    if not sample.holds_times(column.name):
        return False
    if not column.is_numeric:
        return True
    times = sample.time_sql(column.name)
    event_times = sample.time_sql(time)
    if not times or not event_times:
        return False
    return sample.lies_within(column.name, times, event_times)


def _id_guess(chosen: Column, others: list[Column], doubt: str) -> Guess:
    def option(column: Column) -> Option:
        remark = f"{counted(column.distinct, 'distinct value')}, in {column.identified_share:.0%} of the sampled rows"
        return Option(column.name, remark if doubt else "")

    return Guess(option(chosen), [option(column) for column in others], doubt)


def _time(sample: Sample, ids: list[str]) -> Guess:
    """Take the time of the event, and not that of a sign-up, a release or a nightly export."""
    free = [column for column in sample.columns.values() if column.name not in ids]
    times = [column for column in free if sample.holds_times(column.name)]
    if not times:
        # Reading that column later says what is wrong with it.
        if named := usual_columns([column.name for column in free], "time"):
            return Guess(Option(named[0]))
        raise _missing(sample, "time")

    def is_of_events(column: Column) -> bool:
        return column.is_mostly_filled and not any(sample.describes(column.name, key) for key in ids)

    def likeness(column: Column) -> tuple[bool, int, int]:
        # A long id can pass for an epoch time, and would always seem the finest.
        fineness = 0 if column.is_numeric else column.distinct
        return is_of_events(column), trust_in_name(column.name, "time"), fineness

    times.reverse()  # Logs usually end in the time, so the last wins among equals.
    chosen, *rest = sorted(times, key=likeness, reverse=True)
    trust = trust_in_name(chosen.name, "time")
    others = [
        column
        for column in rest
        if _can_replace(sample, column, chosen)
        and (trust_in_name(column.name, "time") >= trust or column.distinct > chosen.distinct)
    ]
    if trust and not others:
        return Guess(Option(chosen.name))
    chosen_option, *options = (
        Option(column.name, f"{counted(column.distinct, 'distinct time')}") for column in (chosen, *others)
    )
    return Guess(chosen_option, options, "this column should say when the event happened.")


def _can_replace(sample: Sample, other: Column, time: Column) -> bool:
    """Return whether the log would load with the other column as its time, and no further setting."""
    needs_format = not (sample.time_sql(other.name) and sample.time_sql(time.name))
    return other.filled >= time.filled and not needs_format and _is_another_time(sample, other, time.name)


def _missing(sample: Sample, role: str) -> InputError:
    return InputError(
        f"{sample.name}: no {role} column was found among {', '.join(list(sample.types)[:30])}. A log needs a "
        "user, an item and a time. For a ready-made split without times, use `nightrank score`."
    )
