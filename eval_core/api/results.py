"""What `evaluate` and `compare` return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from eval_core.errors import suggestion
from eval_core.metrics.grader import Values
from eval_core.metrics.names import Metric
from eval_core.ranking.candidates import FULL
from eval_core.stats.comparisons import compare_models, tally_differences
from eval_core.stats.summaries import per_user_rows, summarise, tally


def _as_text(table: pl.DataFrame) -> str:
    with pl.Config(
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        float_precision=4,
    ):
        return str(table)


def _as_html(*tables: pl.DataFrame) -> str:
    with pl.Config(
        tbl_rows=-1, tbl_hide_column_data_types=True, tbl_hide_dataframe_shape=True, float_precision=4
    ):
        return "".join(table._repr_html_() for table in tables)


class Result:
    """One model's metrics. `result["ndcg@10"]` is the mean over users, on the full catalogue."""

    def __init__(
        self,
        user_ids: pl.Series,
        metrics: Sequence[Metric],
        values: dict[str, Values],
        counts: Mapping[str, int],
        *,
        is_list: bool,
    ) -> None:
        self._user_ids, self._metrics, self._values, self._is_list = user_ids, metrics, values, is_list
        self.counts = dict(counts)
        """Rows and users that were dropped, merged, unserved or unknown."""
        self.readings: dict[str, str] = {}
        """By input, how it was read."""
        self.summary = summarise(
            [pl.concat(tally(own, metrics, candidates=name) for name, own in values.items())]
        )
        """candidates, metric, value, ci_low, ci_high, worst, best, users."""

    @cached_property
    def per_user(self) -> pl.DataFrame:
        """user_id, candidates, and a column per metric."""
        return pl.concat(
            per_user_rows(self._user_ids, own, self._metrics, candidates=name)
            for name, own in self._values.items()
        )

    def __getitem__(self, metric: str) -> float:
        name, known = str(Metric.parse(metric)), list(map(str, self._metrics))
        if name not in known:
            raise KeyError(f"'{metric}' was not among the metrics asked for. {suggestion(name, known)}")
        return float(self._values[FULL].value[known.index(name)].mean())

    def __repr__(self) -> str:
        return _as_text(self.summary)

    def _repr_html_(self) -> str:
        return _as_html(self.summary)


@dataclass(frozen=True, repr=False)
class Comparison:
    """Several models on the same users. `comparison["als"]` is one model's `Result`."""

    results: dict[str, Result]
    counts: dict[str, int]  # those that all models share
    has_catalogue: bool  # whether one was given
    readings: dict[str, str]  # by input, how it was read

    @cached_property
    def summary(self) -> pl.DataFrame:
        """`model`, and then the columns of each model's summary."""
        return pl.concat(
            own.summary.select(pl.lit(name).alias("model"), pl.all()) for name, own in self.results.items()
        )

    @cached_property
    def differences(self) -> pl.DataFrame:
        """The paired difference of each pair of models, with its interval and Holm-adjusted p-value."""
        values = {name: own._values for name, own in self.results.items()}
        metrics = next(iter(self.results.values()))._metrics
        return compare_models(tally_differences(values, self.lists, metrics))

    @property
    def lists(self) -> list[str]:
        """The models given as top-k lists, whose sampled results are ranges."""
        return [name for name, own in self.results.items() if own._is_list]

    def __getitem__(self, model: str) -> Result:
        return self.results[model]

    def __repr__(self) -> str:
        return _as_text(self.summary)

    def _repr_html_(self) -> str:
        return _as_html(self.summary, self.differences)
