"""A split that is prepared once, and then scores any number of models."""

import datetime as dt
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import polars as pl

from eval_core.api.comparing import compare_on
from eval_core.api.given_eligibility import Moment
from eval_core.api.given_tables import GivenTables, matrix_shape
from eval_core.api.options import Metrics, Options
from eval_core.api.origins import KeptOrigin
from eval_core.api.results import Comparison, Result
from eval_core.api.staging import stages_on
from eval_core.common.dates import as_date
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.models import Needs
from eval_core.engine.requests import Requests, truth_rows
from eval_core.errors import InputError
from eval_core.metrics import Metric, RankingMetric
from eval_core.readers.inputs import Inputs
from eval_core.results.differences import Diff
from eval_core.results.stages import Stages


class Split:
    """Requests with their relevant items, the history and the catalogue, prepared once to score many models.

    A table is a path, an `Input`, a polars, pandas or Arrow frame, a dictionary such as `{user: [items]}` or
    `{user: {item: grade}}`, or a sparse matrix whose row and column numbers are the ids.

    Args:
        truth: A table of `user_id`, `item_id` and `grade`. Without that column, every grade is 1. With a `request_id`,
            each request is a ranking. With a `seed_item_id` in place of the user, each seed item is a ranking.
        seen: The history: a table of `user_id`, `item_id` and, optionally, `time`. A user's seen items leave their
            relevant items and their list. Baselines count the history, and recipes train on it.
        keep_seen: True leaves seen items among the relevant items and in the lists.
        catalogue: The ids of the items that may be recommended, as a table or a sequence. Give it whenever you sample.
            By default it is every item of `truth`, `seen` and any `Factors`, or every column of a matrix.
        items: A table with a row per item, which has its `title` and any attributes that metrics read.
        eligibility: A table whose rows each allow an `item_id`, optionally `from` and `until` some time. Other items
            leave the lists and the truth.
        users: A table with a row per user. In each column that it shares with `eligibility`, a row of `eligibility`
            must have the user's value, or be empty, to apply to that user.
        eligible_at: The time of all the requests. It is required if `eligibility` has times.
        outcomes: Further tables like `truth`, by name, for metrics such as "recall(outcome=orders)@10".
        harms: The names of the outcomes of which less is better.
        min_rating: Grades below this count as 0.
        candidates: "full" ranks the whole catalogue. "shown" ranks only each request's rows of `truth`, including
            those of grade 0.
        columns: Column names that are not the usual ones, by role, such as `{"user": "member"}`. They apply to every
            table, and a name that no table has is refused.
        batch_users: How many users are scored at once. It changes no result.
        sampled, seed, average, baselines, fallback: The defaults for `Split.evaluate` and `Split.compare`.

    Raises:
        InputError: A table cannot be read, the tables do not fit each other, or no user has a relevant item.

    >>> split = Split({"ann": ["b"], "bo": ["c"]}, seen={"ann": ["a"]}, catalogue=list("abcd"))
    >>> split.evaluate({"ann": ["a", "b"], "bo": ["d", "c"]}, ["mrr@10"])["mrr@10"]
    0.75
    """

    def __init__(
        self,
        truth: Any,
        *,
        seen: Any = None,
        keep_seen: bool = False,
        catalogue: Any = None,
        items: Any = None,
        eligibility: Any = None,
        users: Any = None,
        eligible_at: Moment | None = None,
        outcomes: Mapping[str, Any] | None = None,
        harms: Iterable[str] = (),
        min_rating: float | None = None,
        candidates: Literal["full", "shown"] = "full",
        columns: Mapping[str, str | int] | None = None,
        batch_users: int | None = None,
        sampled: Iterable[str] = (),
        seed: int = 0,
        average: Literal["user", "request"] = "user",
        baselines: bool | Iterable[str] = False,
        fallback: Any = None,
    ) -> None:
        inputs = Inputs(columns)
        shape = matrix_shape(truth, seen)
        defaults = Options(
            sampled=sampled, seed=seed, average=average, baselines=baselines, fallback=fallback
        )
        with inputs.open(truth, "relevance", "truth") as table:
            self._origin: KeptOrigin = GivenTables(
                inputs,
                table,
                defaults,
                seen=seen,
                keep_seen=keep_seen,
                catalogue=catalogue,
                items=items,
                min_rating=min_rating,
                candidates=candidates,
                batch_users=batch_users,
                shape=shape,
                eligibility=eligibility,
                users=users,
                eligible_at=eligible_at,
                outcomes=outcomes,
                harms=harms,
            )
        self._origin.split()

    @classmethod
    def from_configuration(
        cls,
        path: str | PathLike[str] = "nightrank.toml",
        date: dt.date | str | None = None,
        *,
        find_leaks: bool = True,
    ) -> Self:
        """Return exactly the split that `nightrank run` would make, for any task. It needs no earlier run.

        The configuration's metrics and sampled candidates become the defaults, and its models are known by name.
        An incomplete window gives a warning.

        Args:
            path: The configuration file.
            date: The cutoff. By default it is that of the log's newest complete window.
            find_leaks: False skips the search for a leak in each call, which saves time in a tuning loop.

        Raises:
            InputError: The configuration or the log cannot be read, or the window has no user to score.
        """
        from eval_core.api.configured import ConfiguredLog, SharedLog
        from eval_core.configuration import read_configuration

        cutoff = None if date is None else as_date(date)
        log = ConfiguredLog(SharedLog(read_configuration(Path(path))), cutoff, find_leaks=find_leaks)
        split = cls._of(log)
        if log.incomplete_because:
            warnings.warn(
                f"The window of {log.date} is incomplete, as {log.incomplete_because}, so results are provisional.",
                stacklevel=2,
            )
        return split

    @property
    def date(self) -> dt.date | None:
        """The cutoff of a split that was made from a log, and otherwise None."""
        return self._origin.date

    @property
    def history(self) -> pl.LazyFrame:
        """The events to train on: `user_id`, `item_id` and, where known, `time`, `event`, `value` and `session`.

        Ids from a log are text. A split without a history raises `InputError`.
        """
        return self._origin.history()

    @cached_property
    def truth(self) -> pl.LazyFrame:
        """A row per relevant item: `user_id` or `seed_item_id`, any `request_id`, `item_id` and `grade`."""
        rows = pl.concat(map(truth_rows, self._coded)).lazy()
        return rows.rename({"user_id": self._coded.task.user_column})

    @cached_property
    def requests(self) -> pl.LazyFrame:
        """What a model may know of each request, as `nightrank export requests` writes it.

        Where a user has several requests, the context of a later one can hold the answer to an earlier one.
        """
        split = self._origin.split(Needs(contexts=self._coded.task.has_contexts))
        return pl.concat(Requests(split).in_slices()).lazy()

    @property
    def catalogue(self) -> pl.Series:
        """The ids of the items that may be recommended."""
        return self._coded.catalogue.items.ids[: self._coded.catalogue.size].alias("item_id")

    @property
    def counts(self) -> dict[str, int]:
        """How many rows, users and items were kept, dropped and merged, by the names of `data_quality`."""
        return dict(self._coded.counts)

    def evaluate(
        self,
        model: Any,
        metrics: Metrics | None = None,
        *,
        sampled: Iterable[str] | None = None,
        seed: int | None = None,
        average: Literal["user", "request"] | None = None,
        baselines: bool | Iterable[str] | None = None,
        fallback: Any = None,
        segments: bool = False,
    ) -> Result:
        """Score one model.

        Args:
            model: Lists, neighbours, a `TopK`, `Factors`, a function or a `Recipe`; or the name of a baseline or of a
                model of the configuration.
            metrics, sampled, seed, average, baselines, fallback, segments: As for `Split.compare`.

        Returns:
            The model's `Result`.

        Raises:
            InputError: The model cannot be read or does not fit the split, or an argument is invalid.
        """
        options = self._origin.defaults.overridden(
            metrics=metrics,
            sampled=sampled,
            seed=seed,
            average=average,
            baselines=baselines,
            fallback=fallback,
            segments=segments,
        )
        return compare_on(self._origin, {"recs": model}, options, options.plan())["recs"]

    def compare(
        self,
        models: Mapping[str, Any] | None = None,
        metrics: Metrics | None = None,
        *,
        sampled: Iterable[str] | None = None,
        seed: int | None = None,
        average: Literal["user", "request"] | None = None,
        baselines: bool | Iterable[str] | None = None,
        fallback: Any = None,
        segments: bool = False,
    ) -> Comparison:
        """Score several named models, with the paired difference of each two.

        An argument that is None takes the split's default. On a split from a configuration, a suspected leak gives a
        warning.

        Args:
            models: The models by name, each in any form that `Split.evaluate` takes. By default they are the
                configuration's models and baselines.
            metrics: Names such as "ndcg@10". The first is the main metric.
            sampled: Sampled candidates to score among as well, such as `["uniform:100", "popular:100"]`.
            seed: The seed from which `popular:M` draws its negatives.
            average: "user" counts each user once, and "request" each request. Errors are clustered by user either way.
            baselines: True scores the usual baselines too, and a list of names scores those. On a split of your own the
                usual ones are `popular`, `random` and, with `keep_seen`, `repeat`.
            fallback: A model, or a model's or baseline's name, that serves the requests which a model has no list for.
                False gives no model a fallback, not even the one that the configuration declares.
            segments: True also gives each metric by segment of users and of relevant items.

        Returns:
            A `Comparison`.

        Raises:
            InputError: A model cannot be read or does not fit the split, or an argument is invalid.
        """
        if models is None:
            models = {name: name for name in self._origin.model_names}
            baselines = True if baselines is None else baselines
        options = self._origin.defaults.overridden(
            metrics=metrics,
            sampled=sampled,
            seed=seed,
            average=average,
            baselines=baselines,
            fallback=fallback,
            segments=segments,
        )
        return compare_on(self._origin, models, options, options.plan())

    def diff(
        self,
        model: Any,
        versus: Any,
        metric: str | Metric | None = None,
        *,
        names: tuple[str, str] | None = None,
    ) -> Diff:
        """Find where one model gains on another: in which segments, on which items and for which users.

        Args:
            model, versus: The two models, in any form that `Split.evaluate` takes.
            metric: A ranking metric for which higher is better. By default it is the split's main metric.
            names: What to call the two models. By default a model that is given by name keeps that name.

        Returns:
            A `Diff`.

        Raises:
            InputError: A model is invalid, the two have one name or rank different candidates, or the metric is unfit.
        """
        options = self._origin.defaults.overridden(
            metrics=metric and [metric], sampled=(), baselines=False, segments=True
        )
        plan = options.plan()
        main = plan.metrics[0]
        first, second = names or (_name_of(model, "model"), _name_of(versus, "versus"))
        if first == second:
            raise InputError(
                f"A diff needs two models with different names, but both are called '{first}'. "
                "Pass another model, or two `names`."
            )
        if not isinstance(main, RankingMetric) or not main.higher_is_better:
            raise InputError(
                f"A diff cannot use {main}. It needs a ranking metric for which higher is better, such as ndcg@10."
            )
        plan = replace(plan, metrics=(main,), describes_top=True, diagnoses=True)
        compared = compare_on(self._origin, {first: model, second: versus}, options, plan)
        if compared.differences.is_empty():
            raise InputError(f"{first} and {second} rank different candidates, so they cannot be compared.")
        return Diff.of(compared.view, first, second, compared.per_user.lazy())

    def stages(
        self,
        model: Any,
        sources: Mapping[str, Any] | Iterable[str] | None = None,
        depth: int | None = None,
        metric: str | Metric | None = None,
    ) -> Stages:
        """Find what a two-stage model loses in retrieval and in ranking, and what each of its sources adds.

        Args:
            model: The final ranking, in any form that `Split.evaluate` takes.
            sources: The models whose first items it ranks: a dictionary by name, or the names of baselines and of the
                configuration's models. A model of the configuration has its declared `sources` by default.
            depth: How many of each source's items the model is given. By default it is the model's `source_depth`, or
                else 100.
            metric: A ranking metric for which higher is better. By default it is the split's main metric.

        Returns:
            The model's `Stages`.

        Raises:
            InputError: A model is invalid or orders only given candidates, there is no source, or the metric is unfit.
        """
        options = self._origin.defaults.overridden(metrics=metric and [metric], sampled=(), baselines=False)
        return stages_on(self._origin, model, sources, depth, options)

    def __repr__(self) -> str:
        counts = self._coded.counts
        requests = self._coded.scored_requests
        sizes = f"users={counts['users']}, requests={requests}, items={counts['catalogue_items']}"
        state = ", incomplete" if self._origin.incomplete_because else ""
        return f"Split(task={self._coded.task.name!r}, {sizes}{state})"

    @classmethod
    def _of(cls, origin: KeptOrigin) -> Self:
        split = cls.__new__(cls)
        split._origin = origin
        origin.split()
        return split

    @property
    def _coded(self) -> CodedSplit:
        return self._origin.split()


def _name_of(model: Any, otherwise: str) -> str:
    return model if isinstance(model, str) else otherwise
