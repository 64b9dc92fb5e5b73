"""The public logs as projects, and models written for their dates. NIGHTRANK_TEST_DATA names their folder."""

import datetime as dt
import gzip
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from eval_core import Factors
from eval_core.configuration import Configuration, read_configuration

Model = Factors | pl.DataFrame


@dataclass(frozen=True)
class Log:
    name: str
    events: pl.DataFrame  # user_id, item_id, time
    seen: str
    last_date: dt.date
    task: str = "user"

    def before(self, date: dt.date, days_later: int = 0) -> pl.LazyFrame:
        return self.events.lazy().filter(pl.col("time") < date + dt.timedelta(days=days_later))

    def weeks(self, count: int) -> list[dt.date]:
        return [self.last_date - dt.timedelta(weeks=back) for back in reversed(range(count))]


def online_retail(seen: str = "keep") -> Log:
    rows = pl.read_csv(_data() / "online-retail/onlineretail.csv.gz", infer_schema=False)
    events = rows.filter(pl.col("CustomerID").is_not_null(), pl.col("Quantity").cast(int) > 0).select(
        user_id="CustomerID", item_id="StockCode", time=pl.col("InvoiceDate").str.to_datetime()
    )
    return Log("Online Retail", events, seen, dt.date(2011, 11, 29))


def movietweetings() -> Log:
    with gzip.open(_data() / "movietweetings/ratings.dat.gz", "rt") as file:
        rows = pl.DataFrame([line.strip().split("::") for line in file], list("uirt"), orient="row")
    events = rows.select(user_id="u", item_id="i", time=pl.from_epoch(pl.col("t").cast(int)))
    return Log("MovieTweetings", events, "exclude", dt.date(2013, 8, 22))


def news(task: str) -> Log:
    """Return a simulated log of users with stable tastes, whose items fade in about two days."""
    rows = pl.read_parquet(_data() / "simulated-news/news.parquet")
    events = rows.select("user_id", "item_id", time=pl.from_epoch("timestamp"))
    return Log("Simulated news", events, "exclude", dt.date(2026, 3, 27), task)


def with_wrong_ids(model: Model, column: str, seed: int) -> Model:
    """Return the model with a tenth of the ids of `user_id` or `item_id` passed round among themselves."""
    ids = getattr(model, f"{column}s") if isinstance(model, Factors) else model[column]
    moved = ids.unique().sort().sample(fraction=0.1, shuffle=True, seed=seed)
    wrong = ids.replace(moved, np.roll(moved.to_numpy(), 1).tolist())
    if isinstance(model, Factors):
        return Factors(**vars(model) | {f"{column}s": wrong})
    return model.with_columns(wrong)


def write_model(folder: Path, name: str, date: dt.date, model: Model) -> None:
    (outputs := folder / "models" / name).mkdir(parents=True, exist_ok=True)
    if isinstance(model, pl.DataFrame):
        model.write_parquet(outputs / f"{date}.parquet")
        return
    ids = {key: np.asarray(getattr(model, key), dtype=str) for key in ("user_ids", "item_ids")}
    np.savez(outputs / f"{date}.npz", user_factors=model.user_factors, item_factors=model.item_factors, **ids)


def configure(folder: Path, log: Log, names: Iterable[str]) -> Configuration:
    """Write the log, and a configuration of these models that measures nothing the gate does not need."""
    log.events.write_parquet(folder / "log.parquet")
    lines = ['[log]\npath = "log.parquet"', "[segments]\nenabled = false"]
    lines.append(f'[evaluation]\ntask = "{log.task}"\nseen = "{log.seen}"')
    lines.append('metrics = ["ndcg@10"]\nsampled = []')
    for name in names:
        suffix = next((folder / "models" / name).iterdir()).suffix
        lines.append(f'[models.{name}]\npath = "models/{name}/{{date}}{suffix}"\nfallback = "popular"')
    (folder / "nightrank.toml").write_text("\n".join(lines))
    return read_configuration(folder / "nightrank.toml")


def _data() -> Path:
    if not (folder := os.environ.get("NIGHTRANK_TEST_DATA")):
        raise SystemExit(
            "Set NIGHTRANK_TEST_DATA to the folder of the public logs: see docs/architecture.md."
        )
    return Path(folder)
