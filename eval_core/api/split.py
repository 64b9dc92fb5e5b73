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
    """Requests, their relevant items, the history and the catalogue.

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
        """Read the tables, and code them once.

        A table is a path, an `Input`, a polars, pandas or Arrow frame, a dictionary or a sparse matrix.

        truth: `user_id`, `item_id` and, optionally, `grade`. With a `request_id`, each request is a ranking.
            With a `seed_item_id` in place of the user, each seed item is.
        seen: the history. Its items leave each user's relevance and list, unless `keep_seen`.
        catalogue: item ids. Left out, it is every item of `truth` and `seen`, or every column of a matrix.
        items: a row per item, with its `title` and any attributes that metrics read.
        eligibility: rows that each allow an `item_id`, perhaps `from` and `until` some time. Other items leave
            the lists and the truth.
        users: a row per user. A column that `eligibility` has too must be equal there, or empty.
        eligible_at: the time of the requests, if `eligibility` has times.
        outcomes: by name, further tables like `truth`, for metrics such as "recall(outcome=orders)@10".
        harms: the outcomes of which less is better.
        min_rating: lower grades count as 0.
        candidates: "shown" ranks only each request's rows of `truth`, those of grade 0 included.
        columns: the names of columns that are not usual ones, by role.
        batch_users: how many users are scored at once. It changes no result.

        The other keywords are defaults for those of `compare`.
        """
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
        """Return exactly the night's split: that of `date`, or of the log's newest complete window.

        The configuration's metrics and sampled candidates are the defaults, and its models are known by name.
        `find_leaks=False` spares each call the search for a leak, as in a loop that tunes a model on `history`.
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
        """The cutoff, for a split of a log."""
        return self._origin.date

    @property
    def history(self) -> pl.LazyFrame:
        """The events to train on: `user_id`, `item_id` and, where known, `time`, `event`, `value` and `session`."""
        return self._origin.history()

    @cached_property
    def truth(self) -> pl.LazyFrame:
        """`user_id` or `seed_item_id`, any `request_id`, `item_id` and `grade` of each relevant item."""
        rows = pl.concat(map(truth_rows, self._coded)).lazy()
        return rows.rename({"user_id": self._coded.task.user_column})

    @cached_property
    def requests(self) -> pl.LazyFrame:
        """What a model may know of each request. Those of one user can give away one another's answers."""
        split = self._origin.split(Needs(contexts=self._coded.task.has_contexts))
        return pl.concat(Requests(split).in_slices()).lazy()

    @property
    def catalogue(self) -> pl.Series:
        """The item ids."""
        return self._coded.catalogue.items.ids[: self._coded.catalogue.size].alias("item_id")

    @property
    def counts(self) -> dict[str, int]:
        """What was kept, dropped and merged."""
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
        """Score one model: lists, `TopK`, neighbours, `Factors`, a function, a recipe, or a known model's name."""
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
        """Score several named models, with their paired differences. Without any, score the configuration's.

        sampled: further candidates to score among, such as "uniform:100" or "popular:100" (drawn from `seed`).
        average: whether each user counts once, or each request. Errors are clustered by user either way.
        baselines: True for the usual ones, or their names.
        fallback: a model, or a baseline's name, that serves the requests which a model does not. False for none.
        segments: also give each metric by segment of users and of relevant items.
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
        """Say where `model` gains on `versus`: by segment, by item, and for which users."""
        options = self._origin.defaults.overridden(
            metrics=metric and [metric], sampled=(), baselines=False, segments=True
        )
        plan = options.plan()
        main = plan.metrics[0]
        first, second = names or (_name_of(model, "model"), _name_of(versus, "versus"))
        if first == second or not isinstance(main, RankingMetric) or not main.higher_is_better:
            raise InputError(
                "A diff needs two models with different names, and a metric of relevant items for which higher is "
                "better, such as ndcg@10."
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
        """Say what `model` loses in retrieval and in ranking, and what each of its sources adds.

        sources: the models whose first `depth` items it ranks, by name, or the names of known models and baselines.
            For a model of the configuration, they and the depth are by default those that it declares.
        """
        options = self._origin.defaults.overridden(metrics=metric and [metric], sampled=(), baselines=False)
        return stages_on(self._origin, model, sources, depth, options)

    def __repr__(self) -> str:
        counts = self._coded.counts
        requests = counts.get("requests", counts["users"])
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
