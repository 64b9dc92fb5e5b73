"""Several windows of a log that are prepared once, and then compare and gate any number of models."""

import datetime as dt
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

from eval_core.api.comparing import compare_on
from eval_core.api.configured import SharedLog
from eval_core.api.gating import gate_on
from eval_core.api.given_log import given_log
from eval_core.api.options import Metrics
from eval_core.api.pooled_results import PooledComparison
from eval_core.api.split import Split
from eval_core.api.windows import Windows
from eval_core.configuration import read_configuration
from eval_core.errors import InputError
from eval_core.pipeline.gating import Verdict
from eval_core.pipeline.scoring.served import position_curve_of
from eval_core.results.pooling import Pooled
from eval_core.results.scored_run import ScoredWindow
from eval_core.stats.summaries import Average


class Backtest:
    """Complete windows that do not overlap, each with its own history. It adds nothing to any warehouse.

    A model is a `Recipe`, which is trained for each window; the name of a configured model or of a baseline; a
    path with `{date}`; or a dictionary that has a model of any kind for each of `dates`.
    """

    def __init__(
        self,
        events: Any,
        *,
        date: dt.date | str | None = None,
        windows: int | None = None,
        find_leaks: bool = True,
        **settings: Any,
    ) -> None:
        """Cut a log of events, with no configuration.

        events: a frame, a path or an `Input`, with `user_id`, `item_id`, `time`, and any `event` or `rating`.
        date: the newest window's cutoff. By default, that of the newest complete window.
        windows: how many. By default, those of `gate`, which are 1.
        find_leaks: False spares `compare` and the splits the search for a leak. The gate's rules stay.
        settings: any table of nightrank.toml as a dictionary, or any key of `[evaluation]` or `[log]`, such as
            `window="14d"` or `relevance={"events": {"purchase": 1}}`. A frame may stand for a table's file.
        """
        self._windows = Windows(given_log(events, settings), date, windows, find_leaks=find_leaks)

    @classmethod
    def from_configuration(
        cls,
        path: str | PathLike[str] = "nightrank.toml",
        date: dt.date | str | None = None,
        *,
        windows: int | None = None,
        find_leaks: bool = True,
    ) -> Self:
        """Return the windows that `nightrank gate --date DATE --windows N` pools, with the configuration's rules."""
        backtest = cls.__new__(cls)
        log = SharedLog(read_configuration(Path(path)))
        backtest._windows = Windows(log, date, windows, find_leaks=find_leaks)
        return backtest

    @property
    def dates(self) -> list[dt.date]:
        """The cutoffs, oldest first."""
        return list(self._windows.origins)

    @cached_property
    def splits(self) -> list[Split]:
        """Each window's split, oldest first."""
        return [Split._of(origin) for origin in self._windows.origins.values()]

    def compare(
        self,
        models: Mapping[str, Any] | None = None,
        metrics: Metrics | None = None,
        *,
        sampled: Iterable[str] | None = None,
        seed: int | None = None,
        average: Average | None = None,
        baselines: bool | Iterable[str] | None = None,
        fallback: Any = None,
    ) -> PooledComparison:
        """Score named models on every window, and pool the results.

        Without any, score those of the configuration that are expected on every date.
        The keywords are those of `Split.compare`.
        """
        windows = self._windows
        configuration = windows.configuration
        if models is None:
            models = {name: name for name in windows.model_names}
            baselines = True if baselines is None else baselines
        if not isinstance(models, Mapping):
            raise InputError('The models need names. Give a dictionary, such as {"als": Recipe(train)}.')
        if isinstance(baselines, Iterator):  # Each window reads them.
            baselines = list(baselines)
        options = windows.newest.defaults.overridden(
            metrics=metrics,
            sampled=sampled,
            seed=seed,
            average=average,
            baselines=baselines,
            fallback=fallback,
        )
        plan = replace(options.plan(), position_curve=position_curve_of(configuration))
        given = {name: windows.by_date(model, name) for name, model in models.items()}
        fallbacks = windows.by_date(fallback, "fallback")
        windows.prepare([*models.values(), fallback])

        by_date = {}
        for date, origin in windows.origins.items():
            of_date = {name: model[date] for name, model in given.items()}
            by_date[date] = compare_on(origin, of_date, replace(options, fallback=fallbacks[date]), plan)
        scored = [ScoredWindow(date, comparison.view, comparison.run) for date, comparison in by_date.items()]
        return PooledComparison(by_date, Pooled(scored, configuration.evaluation.window, plan.average))

    def gate(
        self,
        candidate: Any,
        baseline: Any,
        *,
        margin: float | None = None,
        max_gain: float | None = None,
        names: tuple[str, str] | None = None,
    ) -> Verdict:
        """Return the verdict that `nightrank gate` gives on these windows, without recording it.

        As there, a bad model gives the verdict `invalid`. `names` are what the verdict calls the two.
        """
        return gate_on(self._windows, candidate, baseline, names, margin=margin, max_gain=max_gain)

    def __repr__(self) -> str:
        configuration = self._windows.configuration
        dates = ", ".join(map(str, self.dates))
        return f"Backtest(task={configuration.task.name!r}, window={configuration.evaluation.window}d, dates=[{dates}])"
