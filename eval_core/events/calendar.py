"""Dates and windows. A day follows the configured zone, so it may last 23 or 25 hours."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass
from itertools import dropwhile, groupby
from zoneinfo import ZoneInfo

import numpy as np

from eval_core.common.plurals import counted
from eval_core.common.sqlfiles import Connection, fetch, statement
from eval_core.configuration import Configuration
from eval_core.configuration.log import Closure, is_closed
from eval_core.errors import InputError
from eval_core.events.volume import WEEKS, Usual, usual_count
from eval_core.readers.parsing.zones import local_moment, utc_moment

_DAY = dt.timedelta(days=1)
_MINUTE = dt.timedelta(minutes=1)
_YEARS = range(1900, 3000)


def utc_now() -> dt.datetime:
    """Return the present moment, in UTC and without a zone like every time in the pipeline."""
    return dt.datetime.now(dt.UTC).replace(tzinfo=None)


@dataclass(frozen=True)
class Calendar:
    """When a project's days and windows start and end."""

    zone: ZoneInfo
    day_starts: dt.time
    window_days: int
    closed: tuple[Closure, ...] = ()

    @classmethod
    def of(cls, configuration: Configuration) -> "Calendar":
        zone = ZoneInfo(configuration.timezone)
        closed = tuple(configuration.log.closed)
        return cls(zone, configuration.day_starts, configuration.evaluation.window, closed)

    def start(self, date: dt.date, days_later: int = 0) -> dt.datetime:
        if date.year not in _YEARS:
            raise InputError(
                f"{date} is not between the years {_YEARS.start} and {_YEARS.stop}. Check the date."
            )
        return self.moment(dt.datetime.combine(date + days_later * _DAY, self.day_starts))

    def moment(self, given: dt.date) -> dt.datetime:
        """Return the start of a date, or a time, in UTC. A time without a zone is in the configured one."""
        if not isinstance(given, dt.datetime):
            return self.start(given)
        if given.tzinfo:
            return given.astimezone(dt.UTC).replace(tzinfo=None)
        return utc_moment(given, self.zone.key)

    def date_of(self, moment: dt.datetime) -> dt.date:
        date = local_moment(moment, self.zone.key).date()
        return date if self.start(date) <= moment else date - _DAY

    def newest_closed(self, moment: dt.datetime) -> dt.date:
        """Return the newest date whose window had closed at this moment."""
        return self.date_of(moment) - self.window_days * _DAY


@dataclass(frozen=True)
class Window:
    """The days from a date on whose events are relevant, and whether the log has them all."""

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
        self._calendar = calendar
        self._now = now
        self._horizon = now.replace(second=0, microsecond=0) + _MINUTE
        self._minutes = minutes["minute"].to_numpy()
        self._events = np.concatenate([[0], np.cumsum(minutes["events"].to_numpy())])
        self._digests = minutes["digest"].to_numpy()
        self._by_day: dict[dt.date, int] = {}
        past = self._rows_before(self._horizon)
        if not past:
            cause = (
                "only events dated in the future. Check its times"
                if len(minutes)
                else "no events. Check its files"
            )
            raise InputError(f"The log holds {cause}, and any `where` under [log].")
        self.first_day = calendar.date_of(minutes["minute"][0])
        self.last_day = calendar.date_of(minutes["minute"][past - 1])
        self.events_in_future = int(self._events[-1] - self._events[past])

    def window(self, date: dt.date) -> Window:
        days = self._calendar.window_days
        start = self._calendar.start(date)
        end = self._calendar.start(date, days)
        last_day = date + (days - 1) * _DAY
        read_until = min(end, self._horizon)
        if self._now < end:
            cause: str | None = "it has not ended yet"
        else:
            cause = self._hole(date, last_day) or self._early_end(date, last_day)
        return Window(date, last_day, start, end, read_until, self.events(start, read_until), cause)

    def newest_complete(self) -> Window:
        date = min(
            self.last_day - (self._calendar.window_days - 1) * _DAY, self._calendar.newest_closed(self._now)
        )
        while date >= self.first_day:
            window = self.window(date)
            if window.events and not window.incomplete_because:
                return window
            date -= _DAY
        raise InputError(
            f"The log runs from {self.first_day} to {self.last_day}, and holds no complete window of "
            f"{counted(self._calendar.window_days, 'day')}. Shorten `window` under [evaluation], list the days "
            "on which no events are expected in `closed` under [log], or name a date with --date."
        )

    def refuse_empty(self, window: Window) -> None:
        if not window.events:
            raise InputError(
                f"The window {window} is empty: the log runs from {self.first_day} to {self.last_day} and has no "
                "event in it. Add the missing files, or choose another date."
            )

    def collapse(self, day: dt.date, date: dt.date) -> str | None:
        """Return what is wrong, if the day has far fewer events than was usual before the date."""
        events = self.events_on(day)
        usual = self._usual_events(day, date)
        if day > self.last_day and not self._is_quiet(day, usual):
            return f"the log ends on {self.last_day}"
        if usual.rules_out(events):
            like = "its weekday" if usual.weekdays else "a day"
            return f"{day} has {counted(events, 'event')}, while {like} usually has {usual.count:,.0f}"
        return None

    def events_on(self, day: dt.date) -> int:
        if day not in self._by_day:
            self._by_day[day] = self.events(self._calendar.start(day), self._calendar.start(day, 1))
        return self._by_day[day]

    def events(self, start: dt.datetime, end: dt.datetime) -> int:
        return max(0, int(self._events[self._rows_before(end)] - self._events[self._rows_before(start)]))

    def digest(self, until: dt.datetime) -> str:
        """Return a hash that changes whenever an event before this moment does."""
        rows = self._rows_before(until)
        return f"{self._events[rows]}:{self._digests[:rows].sum():x}"

    def _hole(self, date: dt.date, last_day: dt.date) -> str | None:
        """Return what is missing, if a day is thin or a run of days is empty beyond chance."""
        days = [date + number * _DAY for number in range((last_day - date).days + 1)]
        # The log's end comes first, as it explains any empty days after it.
        for day in sorted(days, key=lambda day: day <= self.last_day):
            if cause := self.collapse(day, date):
                return cause
        for has_events, group in groupby(days, lambda day: self.events_on(day) > 0):
            if has_events:
                continue
            gap = list(group)
            usual = Usual.total(self._usual_events(day, date) for day in gap)
            if usual.rules_out(0):
                return (
                    f"{gap[0]} to {gap[-1]} have no events, while such days usually have {usual.count:,.0f}"
                )
        return None

    def _early_end(self, date: dt.date, last_day: dt.date) -> str | None:
        """Return what is missing, if the log stops on the window's last day at an hour that is not usually quiet."""
        end = self._calendar.start(last_day, 1)
        if not self.events_on(last_day):
            return None
        last_minute = self._minutes[self._rows_before(end) - 1].item()
        quiet = end - last_minute - _MINUTE

        # Minutes are counted, since events come in baskets.
        def busy_minutes(day: dt.date) -> int:
            until = self._calendar.start(day, 1)
            return self._rows_before(until) - self._rows_before(until - quiet)

        usual = self._usual(busy_minutes, last_day, date)
        # A few events from clocks that run ahead do not show that the log goes on.
        goes_on = self._rows_before(self._horizon) - self._rows_before(end) >= usual.count
        if usual.rules_out(0) and not goes_on:
            local = local_moment(last_minute, self._calendar.zone.key)
            return (
                f"the log stops at {local:%H:%M} on {local:%Y-%m-%d}, while events usually go on until later in "
                "the day"
            )
        return None

    def _is_quiet(self, day: dt.date, usual: Usual) -> bool:
        """Return whether no event is expected. One empty weekday may be a hole, so it takes two."""
        return is_closed(self._calendar.closed, day) or (usual.weekdays > 1 and not usual.count)

    def _usual_events(self, day: dt.date, date: dt.date) -> Usual:
        return self._usual(self.events_on, day, date)

    def _usual(self, count: Callable[[dt.date], int], day: dt.date, date: dt.date) -> Usual:
        """Return what `count` usually is on such a day, judged by the open days before the date."""
        if is_closed(self._calendar.closed, day) or day < self.first_day:
            return Usual()
        weeks = (date - back * _DAY for back in range(7 * WEEKS, 0, -1))
        days = list(dropwhile(lambda other: not self.events_on(other), weeks))
        if not days:  # With no history, the window's other days are all there is to go by.
            window = (date + number * _DAY for number in range(self._calendar.window_days))
            days = [other for other in window if other != day and self.events_on(other)]
        return usual_count(
            {other: count(other) for other in days if not is_closed(self._calendar.closed, other)}, day
        )

    def _rows_before(self, moment: dt.datetime) -> int:
        return int(np.searchsorted(self._minutes, np.datetime64(moment)))
