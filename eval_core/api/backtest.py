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
    """Several windows of a log, prepared once to compare and gate many models.

    The windows are complete and do not overlap, and each has its own history. Nothing is added to any warehouse.

    A model is a `Recipe`, which is trained for each window; the name of a baseline or of a model of the
    configuration; a path with `{date}`; or a dictionary with a model of any kind for each of `dates`. Any other model
    is the same in every window.

    Args:
        events: The log: a frame, a path or an `Input`, with `user_id`, `item_id`, `time`, and any `event` or `rating`.
        date: The cutoff of the newest window. By default it is that of the log's newest complete window.
        windows: How many windows to pool. By default it is `windows` of `[gate]`, which is 1 unless it is set.
        find_leaks: False skips the search for a leak in `Backtest.compare` and in the splits. The gate follows its
            own rules either way.
        settings: Any table of nightrank.toml as a dictionary, such as `relevance={"events": {"purchase": 1}}`, or any
            key of `[evaluation]` or `[log]`, such as `window="14d"`. A frame may stand for a table or for its file.

    Raises:
        InputError: A setting is invalid, the log cannot be read, or it has too few complete windows.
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
        """Return the windows that `nightrank gate` would pool, with the configuration's log, models and rules.

        Args:
            path: The configuration file.
            date, windows, find_leaks: As for `Backtest`.

        Raises:
            InputError: The configuration or the log cannot be read, or the log has too few complete windows.
        """
        backtest = cls.__new__(cls)
        log = SharedLog(read_configuration(Path(path)))
        backtest._windows = Windows(log, date, windows, find_leaks=find_leaks)
        return backtest

    @property
    def dates(self) -> list[dt.date]:
        """The cutoff of each window, oldest first."""
        return list(self._windows.origins)

    @cached_property
    def splits(self) -> list[Split]:
        """Each window's `Split`, oldest first."""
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

        Args:
            models: The models by name. By default they are the baselines, and the configuration's models that are
                expected on every date.
            metrics, sampled, seed, average, baselines, fallback: As for `Split.compare`.

        Returns:
            A `PooledComparison`.

        Raises:
            InputError: A model is missing for some date, cannot be read or does not fit, or an argument is invalid.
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
        """Decide whether a candidate may replace a baseline, as `nightrank gate` would on these windows.

        The verdict is not recorded, and no fresh artifact is checked. A bad model raises no error: it makes the
        verdict `invalid`. So does a model that is the same in every window, as nothing says where its training ends.

        Args:
            candidate: The model that is to ship.
            baseline: The model that it would replace.
            margin: The share of the baseline's value that the candidate may lose. By default it is that of `[gate]`.
            max_gain: The largest gain, as a share of the baseline's value, that is not taken for a leak. By default
                it is that of `[gate]`.
            names: What the verdict calls the two models.

        Returns:
            A `Verdict`, which is true only if the candidate may ship.
        """
        return gate_on(self._windows, candidate, baseline, names, margin=margin, max_gain=max_gain)

    def __repr__(self) -> str:
        configuration = self._windows.configuration
        dates = ", ".join(map(str, self.dates))
        return f"Backtest(task={configuration.task.name!r}, window={configuration.evaluation.window}d, dates=[{dates}])"
