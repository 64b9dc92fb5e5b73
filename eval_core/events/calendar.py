"""Dates and windows. A day follows the configured zone, so it may last 23 or 25 hours."""

import datetime as dt
from dataclasses import dataclass
from statistics import median
from zoneinfo import ZoneInfo

import numpy as np

from eval_core.common.sqlfiles import Connection, fetch, statement
from eval_core.configuration import Configuration
from eval_core.errors import InputError

_DAY = dt.timedelta(days=1)
# A day is compared with the same weekday of so many weeks, if that usually has so many events.
_WEEKS, _ENOUGH_TO_COMPARE = 4, 100
_YEARS = range(1900, 3000)


def utc_now() -> dt.datetime:
    """Like every moment in the pipeline, it is in UTC and carries no zone."""
    return dt.datetime.now(dt.UTC).replace(tzinfo=None)


@dataclass(frozen=True)
class Calendar:
    zone: ZoneInfo
    day_starts: dt.time
    window_days: int

    @classmethod
    def of(cls, configuration: Configuration) -> "Calendar":
        return cls(
            ZoneInfo(configuration.timezone), configuration.day_starts, configuration.evaluation.window
        )

    def start(self, date: dt.date, days_later: int = 0) -> dt.datetime:
        if date.year not in _YEARS:
            raise InputError(
                f"{date} is not between the years {_YEARS.start} and {_YEARS.stop}. Check the date."
            )
        return self.moment(dt.datetime.combine(date + days_later * _DAY, self.day_starts))

    def moment(self, given: dt.date) -> dt.datetime:
        """A date is the start of that day. A time without a zone is in the configured one."""
        if not isinstance(given, dt.datetime):
            return self.start(given)
        return given.replace(tzinfo=given.tzinfo or self.zone).astimezone(dt.UTC).replace(tzinfo=None)

    def date_of(self, moment: dt.datetime) -> dt.date:
        date = moment.replace(tzinfo=dt.UTC).astimezone(self.zone).date()
        return date if self.start(date) <= moment else date - _DAY

    def newest_closed(self, moment: dt.datetime) -> dt.date:
        """The newest date whose window had closed at this moment."""
        return self.date_of(moment) - self.window_days * _DAY


@dataclass(frozen=True)
class Window:
    date: dt.date
    last_day: dt.date
    start: dt.datetime
    end: dt.datetime
    read_until: dt.datetime  # the end, or now if that is earlier: events dated in the future are set aside
    events: int
    incomplete_because: str | None

    def __str__(self) -> str:
        return f"{self.date} to {self.last_day}" if self.last_day > self.date else str(self.date)


class Timeline:
    """How many events the log holds at any time, from the store's summary by minute."""

    def __init__(self, connection: Connection, calendar: Calendar, now: dt.datetime) -> None:
        minutes = fetch(connection, statement("relevance/timeline"))
        self._calendar, self._now = calendar, now
        self._horizon = now.replace(second=0, microsecond=0) + dt.timedelta(minutes=1)
        self._minutes = minutes["minute"].to_numpy()
        self._events = np.concatenate([[0], np.cumsum(minutes["events"].to_numpy())])
        self._digests = minutes["digest"].to_numpy()
        past = self._rows_before(self._horizon)
        if not past:
            cause = (
                "only events dated in the future. Check its times" if len(minutes) else "no event. Check it"
            )
            raise InputError(f"The log holds {cause}, and any `where` under [log].")
        self.first_day, self.last_day = (calendar.date_of(minutes["minute"][row]) for row in (0, past - 1))
        self.events_in_future = int(self._events[-1] - self._events[past])

    def window(self, date: dt.date) -> Window:
        days = self._calendar.window_days
        start, end = self._calendar.start(date), self._calendar.start(date, days)
        last_day, read_until = date + (days - 1) * _DAY, min(end, self._horizon)
        if self._now < end:
            cause: str | None = "it has not ended yet"
        elif self.last_day < last_day:
            cause = f"the log ends on {self.last_day}"
        else:
            cause = next(filter(None, (self.collapse(date + day * _DAY, date) for day in range(days))), None)
        return Window(date, last_day, start, end, read_until, self.events(start, read_until), cause)

    def newest_complete(self) -> Window:
        date = min(
            self.last_day - (self._calendar.window_days - 1) * _DAY, self._calendar.newest_closed(self._now)
        )
        while date >= self.first_day:
            if (window := self.window(date)).events and not window.incomplete_because:
                return window
            date -= _DAY
        raise InputError(
            f"The log runs from {self.first_day} to {self.last_day}, and holds no complete window of "
            f"{self._calendar.window_days} days. Shorten `window` under [evaluation], or name a date with --date."
        )

    def refuse_empty(self, window: Window) -> None:
        if not window.events:
            raise InputError(
                f"The window {window} is empty: the log runs from {self.first_day} to {self.last_day} and has no "
                "event in it. Add the missing files, or choose another date."
            )

    def collapse(self, day: dt.date, date: dt.date) -> str | None:
        """What is wrong, if the day holds under half the usual events of its weekday before the date."""
        latest = day - 7 * _DAY * ((day - date).days // 7 + 1)
        usual = median(self.events_on(latest - 7 * _DAY * week) for week in range(_WEEKS))
        if usual >= _ENOUGH_TO_COMPARE and (events := self.events_on(day)) < usual / 2:
            return f"{day} has {events:,} events, and its weekday usually has {usual:,.0f}"
        return None

    def events_on(self, day: dt.date) -> int:
        return self.events(self._calendar.start(day), self._calendar.start(day, 1))

    def events(self, start: dt.datetime, end: dt.datetime) -> int:
        return max(0, int(self._events[self._rows_before(end)] - self._events[self._rows_before(start)]))

    def digest(self, until: dt.datetime) -> str:
        """Changes whenever an event before this moment does."""
        rows = self._rows_before(until)
        return f"{self._events[rows]}:{self._digests[:rows].sum():x}"

    def _rows_before(self, moment: dt.datetime) -> int:
        return int(np.searchsorted(self._minutes, np.datetime64(moment)))
