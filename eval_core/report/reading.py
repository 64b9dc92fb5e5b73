"""What the page is made from: one date's rows of the published tables. No per-user table is read."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from eval_core.common.sqlfiles import Connection, fetch, statement
from eval_core.errors import InputError
from eval_core.gate.answer import UNSAMPLED
from eval_core.metrics.segments import ALL
from eval_core.ranking.baselines import BASELINES
from eval_core.report.findings import Row
from eval_core.warehouse.querying import published


@dataclass(frozen=True)
class Results:
    fingerprint: str  # of the publication that they were read from
    dates: list[dt.date]  # all that have results, later ones too
    run: Row
    metrics: pl.DataFrame  # over all users
    history: pl.DataFrame
    segments: pl.DataFrame
    ndcg_by_k: pl.DataFrame
    comparisons: pl.DataFrame
    changes: pl.DataFrame
    exposure: pl.DataFrame
    verdicts: pl.DataFrame
    quality: pl.DataFrame

    @property
    def date(self) -> dt.date:
        date: dt.date = self.run["date"]
        return date

    @property
    def metric(self) -> str:
        return str(self.run["main_metric"])

    @cached_property
    def models(self) -> dict[str, Row]:
        """The configured models, refused ones too."""
        return {model["name"]: model for model in self.run["models"]}

    @cached_property
    def standings(self) -> dict[str, Row]:
        """The main metric over the full catalogue, best first. A model that only equals a baseline is behind it."""
        rows = self.metrics.filter(pl.col("candidates").is_in(UNSAMPLED), metric=self.metric)
        in_order = rows.sort(-pl.col("value").round(12), ~pl.col("model").is_in(BASELINES), "model")
        return {row["model"]: row for row in in_order.rows(named=True)}

    @property
    def values(self) -> dict[str, float]:
        return {model: row["value"] for model, row in self.standings.items()}

    @cached_property
    def sampled_only(self) -> list[str]:
        return [model for model in self.metrics["model"].unique().sort() if model not in self.standings]

    def pair(self, model: str, other: str) -> Row:
        """Their comparison over the full catalogue, with the interval of `model` less `other`."""
        rows = self.comparisons.filter(pl.col("candidates").is_in(UNSAMPLED)).select(
            "model", "versus", "winner", "ci_low", "ci_high"
        )
        mirrored = rows.select(
            model="versus",
            versus="model",
            winner="winner",
            ci_low=-pl.col("ci_high"),
            ci_high=-pl.col("ci_low"),
        )
        return pl.concat([rows, mirrored]).filter(model=model, versus=other).row(0, named=True)


def read_results(warehouse: Path, asked: dt.date | None) -> Results:
    with published(warehouse) as connection:
        dates = fetch(connection, "select date from runs where is_current order by date")["date"].to_list()
        date = _chosen(asked, dates, warehouse)

        def rows(table: str, condition: str = "true") -> pl.DataFrame:
            return fetch(connection, f"from {table} where date = ? and {condition}", [date])

        run = rows("runs", "is_current").row(0, named=True)
        main = {"date": date, "metric": run["main_metric"]}
        return Results(
            fingerprint=_fingerprint(connection),
            dates=dates,
            run=run,
            metrics=rows("metrics", f"segment = '{ALL}'"),
            history=fetch(connection, statement("report/history"), main),
            segments=fetch(connection, statement("report/segments"), main),
            ndcg_by_k=rows("ndcg_by_k"),
            comparisons=rows("comparisons").filter(metric=run["main_metric"]),
            changes=rows("changes"),
            exposure=rows("exposure"),
            verdicts=fetch(connection, statement("report/verdicts"), {"date": asked}),
            quality=rows("data_quality"),
        )


def is_superseded(results: Results, warehouse: Path) -> bool:
    with published(warehouse) as connection:
        return _fingerprint(connection) != results.fingerprint


def _fingerprint(connection: Connection) -> str:
    return str(fetch(connection, "select record_fingerprint from publication").item())


def _chosen(date: dt.date | None, dates: list[dt.date], warehouse: Path) -> dt.date:
    if not dates:
        raise InputError(f"{warehouse} holds no nightly results yet. Make some with `nightrank run`.")
    if date and date not in dates:
        raise InputError(
            f"{warehouse} holds no results for {date}; its dates run from {dates[0]} to {dates[-1]}. "
            f"Choose one of them, or add this one with `nightrank run --date {date}`."
        )
    return date or dates[-1]
