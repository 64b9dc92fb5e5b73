"""Simulated projects on disk, of any size, for the benchmarks of whole commands."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import WORKSPACE, Measurement, time_command
from eval_core.configuration import read_configuration
from eval_core.pipeline.project import open_project
from eval_core.simulation.large_files import write_lists, write_log
from eval_core.simulation.shop import Shop

NIGHTRANK = Path(sys.executable).with_name("nightrank")
CUTOFF_DAY = 28
QUALITIES = {"good": 0.8, "fair": 0.75, "poor": 0.5}
_CONFIGURATION = """\
memory_limit = "4GB"
{top}
[log]
path = "logs/*.parquet"
[relevance]
events = {{ view = 1, cart = 2, purchase = 3 }}
[segments]
attributes = "users.parquet"
{segments}
"""


@dataclass(frozen=True)
class Project:
    """At scale 1: 100M events over five weeks, about 1M users to score, 500,000 items, three top-100 models."""

    scale: float
    string_ids: bool = False
    skewed: bool = False  # also one user with a million events, and one item that everyone touched
    seed: int = 0

    @property
    def shop(self) -> Shop:
        users, events = round(1_100_000 * self.scale), round(100_000_000 / 35 * self.scale)
        items = max(20_000, round(500_000 * self.scale))
        return Shop(users, items, events, string_ids=self.string_ids, seed=self.seed)

    @property
    def label(self) -> str:
        return f"{self.scale:g}, {'string' if self.string_ids else 'integer'} ids{', skewed' * self.skewed}"

    @property
    def folder(self) -> Path:
        return WORKSPACE / "projects" / f"{self.label}, {self.seed}".replace(", ", "-").replace(" ", "-")

    @property
    def date(self) -> str:
        return str(self.shop.date(CUTOFF_DAY))

    def prepare(self, top: str = "", segments: str = "") -> "Project":
        """Write its files unless they are there, and start it off with no warehouse."""
        if not (done := self.folder / "complete").exists():
            print(f"Simulating a shop at scale {self.label}", file=sys.stderr)
            self._write_files(self.shop)
            done.touch()
        shutil.rmtree(self.folder / "warehouse", ignore_errors=True)
        self.configure(top, segments)
        return self

    def configure(self, top: str = "", segments: str = "") -> None:
        models = (
            f'[models.{name}]\npath = "recs/{name}"\ntrained_until = {self.date}\n' for name in QUALITIES
        )
        text = _CONFIGURATION.format(top=top, segments=segments) + "".join(models)
        (self.folder / "nightrank.toml").write_text(text)

    def command(self, *arguments: str | Path, statuses: tuple[int, ...] = (0,)) -> Measurement:
        return time_command(
            [NIGHTRANK, *arguments], cwd=self.folder, variables=prefect_home(), statuses=statuses
        )

    def load(self) -> Measurement:
        return time_command([sys.executable, "-m", "benchmarks.projects", self.folder / "nightrank.toml"])

    def write_truth(self) -> str:
        """The window's pairs as truth.parquet, for what takes a ready split. Returns one of its users."""
        log = pl.scan_parquet(self.folder / "logs" / "*.parquet")
        window = log.filter(pl.col("time").dt.date() >= self.shop.date(CUTOFF_DAY))
        truth = window.select("user_id", "item_id").unique(maintain_order=True).collect()
        truth.write_parquet(self.folder / "truth.parquet")
        return str(truth["user_id"].mode().min())

    def _write_files(self, shop: Shop) -> None:
        write_log(shop, self.folder / "logs")
        shop.attributes().write_parquet(self.folder / "users.parquet")
        for seed, (name, quality) in enumerate(QUALITIES.items()):
            write_lists(shop, self.folder / "recs" / name, CUTOFF_DAY, quality, seed=seed)
        if self.skewed:
            random, count = shop.random("skew"), 1_000_000
            user = np.concatenate([np.zeros(count, dtype=int), np.arange(shop.users)])
            item = np.concatenate([random.integers(0, shop.items, count), np.zeros(shop.users, dtype=int)])
            time = shop.times(0, random.integers(0, shop.days * 86_400, len(user)))
            rows = pl.DataFrame([shop.user_ids.gather(user), shop.item_ids.gather(item), time])
            rows.with_columns(event=pl.lit("view")).write_parquet(self.folder / "logs" / "skew.parquet")


def prefect_home() -> dict[str, str]:
    """This process's variables, with a Prefect home of the benchmarks' own and no configured server."""
    return {**os.environ, "PREFECT_HOME": str(WORKSPACE / "prefect"), "PREFECT_API_URL": ""}


if __name__ == "__main__":
    with open_project(read_configuration(sys.argv[1])) as project:
        project.store.commit()
