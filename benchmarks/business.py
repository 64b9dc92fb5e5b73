"""Nights with eligibility, outcomes and stages, beside the same without: python -m benchmarks.business [--scale S]"""

import argparse
import datetime as dt
import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

from benchmarks.harness import WORKSPACE, Measurement, print_table, time_command
from benchmarks.projects import CUTOFF_DAY, NIGHTRANK, Project
from eval_core.configuration import read_configuration
from eval_core.pipeline.project import open_project

COUNTRIES = [f"c{number:02}" for number in range(50)]
STORES, SHARE_IN_A_STORE = 2000, 0.02
IN_STOCK, CHANGES_A_DAY = 0.8, 0.02
NEWS_DATE, NEWS_DAYS, ARTICLES_A_DAY, FACTORS = dt.date(2025, 3, 29), 28, 2000, 32
DAY = 86_400
_METRICS = '"ndcg@10", "map@10", "mrr@10", "precision@10", "recall@10", "hit_rate@10"'
_OF_THE_SHOP = {
    "50 countries, a file of stock for the date": '[eligibility]\npath = "stock/{date}.parquet"\nmatch = ["country"]',
    "50 countries, all days' stock as periods": '[eligibility]\npath = "periods.parquet"\nmatch = ["country"]',
    "2,000 stores": '[eligibility]\npath = "stores.parquet"\nmatch = ["store"]',
    "Two outcomes": (
        "[outcomes.orders]\nevents = { purchase = 1 }\n[outcomes.carts]\nevents = { cart = 1 }\n[evaluation]\n"
        f'metrics = [{_METRICS}, "cg(outcome=orders)@10", "recall(outcome=carts)@10"]'
    ),
    "Stages of two sources": 'sources = ["good", "fair"]',
}
_NEWS = f"""
[log]
path = "log.parquet"
[evaluation]
task = "next_item"
requests = "all"
[models.lists]
path = "neighbours.parquet"
trained_until = {NEWS_DATE}
[models.factors]
path = "factors.npz"
trained_until = {NEWS_DATE}
"""


def write_shop(project: Project) -> str:
    """Give the users 50 countries, whose stock changes daily, and stores. Return the plain configuration."""
    shop, folder = project.shop, project.folder
    plain = (folder / "nightrank.toml").read_text().replace("users.parquet", "countries.parquet")
    if (folder / "periods.parquet").exists():
        return plain
    random = shop.random("stock")
    size = 1 / np.arange(1, len(COUNTRIES) + 1)
    country = pl.Series("country", COUNTRIES).gather(
        random.choice(len(size), shop.users, p=size / size.sum())
    )
    store = pl.Series("store", random.integers(STORES, size=shop.users))
    pl.DataFrame([shop.user_ids, country, store]).write_parquet(folder / "countries.parquet")
    held = random.integers(shop.items, size=(STORES, round(SHARE_IN_A_STORE * shop.items)))
    in_stores = {
        "item_id": shop.item_ids.gather(held.ravel()),
        "store": np.arange(STORES).repeat(held.shape[1]),
    }
    pl.DataFrame(in_stores).write_parquet(folder / "stores.parquet")

    periods = pl.concat(
        rows.with_columns(country=pl.lit(name)) for name in COUNTRIES for rows in _periods(project, random)
    )
    cutoff = shop.date(CUTOFF_DAY)
    (folder / "stock").mkdir(exist_ok=True)
    on_the_date = periods.filter(pl.col("from") <= cutoff, pl.col("until") > cutoff)
    on_the_date["item_id", "country"].write_parquet(folder / "stock" / f"{cutoff}.parquet")
    periods.write_parquet(folder / "periods.parquet")
    return plain


def _periods(project: Project, random: np.random.Generator) -> Iterator[pl.DataFrame]:
    """Yield one country's periods in stock, as they end."""
    shop = project.shop
    in_stock = random.random(shop.items) < IN_STOCK
    since = np.zeros(shop.items, dtype=int)
    for day in range(1, shop.days + 1):
        chance = CHANGES_A_DAY / 2 / np.where(in_stock, IN_STOCK, 1 - IN_STOCK)
        changes = (random.random(shop.items) < chance) | (day == shop.days)
        ended = np.flatnonzero(changes & in_stock)
        start = np.datetime64(shop.start) + since[ended]
        yield pl.DataFrame({"item_id": shop.item_ids.gather(ended), "from": start, "until": shop.date(day)})
        since[changes] = day
        in_stock ^= changes


def write_news(folder: Path, requests: int) -> None:
    """Articles come at all hours, and are read for a day. A quarter of the events are in the window."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    random, events, articles = np.random.default_rng(0), 4 * requests, (NEWS_DAYS + 1) * ARTICLES_A_DAY
    users = requests // 10
    published = np.sort(random.integers(-DAY, NEWS_DAYS * DAY, articles))
    second = np.sort(random.integers(0, NEWS_DAYS * DAY, events))
    oldest, end = np.searchsorted(published, [second - DAY, second], "right")
    appeal = np.append(0, np.cumsum(random.lognormal(size=articles)))
    item = np.searchsorted(appeal, random.uniform(appeal[oldest], appeal[end]), "right") - 1

    def times(seconds: np.ndarray) -> np.ndarray:
        return np.datetime64(NEWS_DATE, "us") + (seconds - (NEWS_DAYS - 7) * DAY) * 1_000_000

    ids = np.arange(articles)
    log = {"user_id": random.integers(0, users, events), "item_id": item, "time": times(second)}
    pl.DataFrame(log).write_parquet(folder / "log.parquet")
    alive = {"item_id": ids, "from": times(published), "until": times(published + DAY)}
    pl.DataFrame(alive).write_parquet(folder / "alive.parquet")
    seed, rank = ids.repeat(100), np.tile(np.arange(1, 101), articles)
    neighbours = {"seed_item_id": seed, "item_id": (seed + 37 * rank) % articles, "rank": rank}
    pl.DataFrame(neighbours).write_parquet(folder / "neighbours.parquet")
    user_factors, item_factors = (
        random.standard_normal((rows, FACTORS), np.float32) for rows in (users, articles)
    )
    np.savez(
        folder / "factors.npz",
        user_ids=np.arange(users),
        user_factors=user_factors,
        item_ids=ids,
        item_factors=item_factors,
    )


def night(folder: Path, configuration: str, date: object) -> Measurement:
    """Time a date that has no run yet, on a log that is loaded."""
    file = folder / "business.toml"
    file.write_text(f'warehouse = "business"\n{configuration}')
    for name in ("runs", "metrics.duckdb"):
        path = folder / "business" / name
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    with open_project(read_configuration(file)) as project:
        project.store.commit()
    return time_command([NIGHTRANK, "run", "--date", str(date), "--no-prefect", "-c", file], cwd=folder)


def compared(folder: Path, plain: str, variants: dict[str, str], date: object, turns: int) -> Iterator[list]:
    """Yield a row for each other configuration. They take turns with the plain one, and the ratio is the median."""
    texts = [plain, *variants.values()]
    without, *others = zip(
        *([night(folder, text, date) for text in texts] for _ in range(turns)), strict=True
    )
    for label, nights in zip(variants, others, strict=True):
        ratio = median(one.seconds / other.seconds for one, other in zip(nights, without, strict=True))
        figures = [
            (median(one.seconds for one in some), max(one.peak_gb for one in some))
            for some in (nights, without)
        ]
        yield [label, *figures[0], *figures[1], ratio]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scale", type=float, default=1.0, help="1 is a shop of 40M events, and 1M requests of news"
    )
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    project = Project(0.4 * options.scale).prepare()
    plain = write_shop(project)
    variants = {label: f"{plain}\n{addition}" for label, addition in _OF_THE_SHOP.items()}
    rows = list(compared(project.folder, plain, variants, project.date, options.turns))

    folder = WORKSPACE / "news"
    write_news(folder, round(1_000_000 * options.scale))
    alive = '[eligibility]\npath = "alive.parquet"'
    only_lists = _NEWS.partition("[models.factors]")[0]
    for label, plain in (("News, lists", only_lists), ("News, lists and factors", _NEWS)):
        rows += compared(folder, plain, {label: f"{plain}\n{alive}"}, NEWS_DATE, options.turns)
    print_table(["Night", "Seconds", "GB", "Without", "GB", "Ratio"], rows)


if __name__ == "__main__":
    main()
