"""The windows of a `Backtest`, and what a given model is on each of their dates."""

import datetime as dt
from collections.abc import Iterable, Mapping
from itertools import product
from numbers import Integral
from os import PathLike
from typing import Any

from eval_core.api.configured import ConfiguredLog, SharedLog
from eval_core.common.dates import as_date
from eval_core.engine.models import Needs, is_recipe
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.pipeline.scoring.served import position_curve_of
from eval_core.pipeline.scoring.side_inputs import dated
from eval_core.pipeline.stored_backtest import windows_ending_with


class Windows:
    """Cuts every window's split on one reading of the log."""

    def __init__(
        self, log: SharedLog, date: dt.date | str | None, count: int | None, *, find_leaks: bool
    ) -> None:
        self.configuration = log.configuration
        self._log = log
        count = self.configuration.gate.windows if count is None else count
        if not isinstance(count, Integral) or count < 1:
            raise InputError(
                f"windows is {count!r}. Give the number of windows to pool, such as 4. "
                "The setting `window` is their length."
            )
        needs = Needs(curve=position_curve_of(self.configuration) is not None)
        with log.kept_open():
            project = log.project
            last = project.window(None if date is None else as_date(date))
            self.all: list[Window] = windows_ending_with(project, last, int(count))
            self.origins: dict[dt.date, ConfiguredLog] = {
                window.date: ConfiguredLog(log, window.date, find_leaks=find_leaks) for window in self.all
            }
            for origin in self.origins.values():
                origin.split(needs)

    @property
    def newest(self) -> ConfiguredLog:
        return self.origins[self.all[-1].date]

    @property
    def model_names(self) -> list[str]:
        """The names of the configuration's models that are expected on every date."""
        origins = self.origins.values()
        return [
            name for name in self.newest.model_names if all(name in origin.model_names for origin in origins)
        ]

    def by_date(self, given: Any, name: str) -> dict[dt.date, Any]:
        """Return what stands for a model on each date."""
        if _is_by_date(given):
            if missing := [date for date in self.origins if date not in given]:
                raise InputError(
                    f"{name} has no model for {missing[0]}. Give one for each of the backtest's `dates`."
                )
            return {date: given[date] for date in self.origins}
        if _is_dated_path(given):
            return {date: dated(str(given), date) for date in self.origins}
        if isinstance(given, str) and given in self.configuration.models and given not in self.model_names:
            raise InputError(
                f"The `from` and `until` of the model '{given}' leave out some of the backtest's dates. "
                "Choose another `date` or fewer `windows`."
            )
        return dict.fromkeys(self.origins, given)

    def prepare(self, models: Iterable[Any]) -> None:
        """Write the histories that recipes train on, and train the configuration's, on one reading of the log."""
        with self._log.kept_open():
            for origin, given in product(self.origins.values(), models):
                if is_recipe(given):
                    origin.history()
                elif isinstance(given, str) and given in self.configuration.models:
                    for link in origin.known_model(given).chain:
                        link.trained(origin)


def knows_its_dates(given: Any) -> bool:
    """Return whether a model says where its training data ends on each date."""
    return is_recipe(given) or _is_by_date(given) or _is_dated_path(given)


def _is_by_date(given: Any) -> bool:
    return isinstance(given, Mapping) and isinstance(next(iter(given), None), dt.date)


def _is_dated_path(given: Any) -> bool:
    return isinstance(given, str | PathLike) and "{date}" in str(given)
