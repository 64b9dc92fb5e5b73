"""The whole nightly flow at production size: python -m benchmarks.night [--scale S] [PART...]

It writes about 20 GB of simulated inputs to .bench/, once.
"""

import argparse
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import WORKSPACE, Measurement, print_table, time_command
from benchmarks.projects import NIGHTRANK, Project, prefect_home
from eval_core.warehouse.runs import Runs


@dataclass(frozen=True)
class TimedNight:
    project: Project
    load: Measurement
    run: Measurement
    steps: dict[str, float]
    counts: dict[str, int]

    @classmethod
    def of(cls, project: Project, **settings: str) -> "TimedNight":
        load = project.prepare(**settings).load()
        whole = project.command("run", "--date", project.date)
        [run] = Runs(project.folder / "warehouse").all()
        steps = {row["step"]: row["seconds"] for row in run.facts["timings"]}
        quality = run.table("data_quality").rows(named=True)
        counts = {row["name"]: row["count"] for row in quality if row["model"] is None}
        counts["batches"] = len(run.per_user_files("relevance"))
        return cls(project, load, whole, steps, counts)

    def row(self) -> list[object]:
        steps = [self.steps[name] for name in ("partition_log", "cut_batch", "read_model", "score_batch")]
        sizes = [f"{self.counts[name]:,}" for name in ("events", "users", "catalogue_items", "batches")]
        times = [self.load.seconds, self.run.seconds, *steps, self.run.seconds - sum(steps)]
        return [self.project.label, *sizes, *times, max(self.load.peak_gb, self.run.peak_gb)]


def sizes(scale: float) -> None:
    projects = [
        Project(scale / 10),
        Project(scale),
        Project(scale, string_ids=True),
        Project(scale, skewed=True),
    ]
    nights = [TimedNight.of(project) for project in projects]
    header = ["Scale", "Events", "Users", "Items", "Batches", "Load s", "Run s"]
    print_table(
        [*header, "Sort", "Cut", "Read", "Score", "Rest", "Peak GB"], (night.row() for night in nights)
    )
    small, large = nights[:2]
    print(f"Ten times the data takes {large.run.seconds / small.run.seconds:.1f} times as long.\n")


def segments(scale: float) -> None:
    project = Project(scale / 10)
    on, off = (
        min(TimedNight.of(project, segments=f"enabled = {enabled}").steps["score_batch"] for _ in range(3))
        for enabled in ("true", "false")
    )
    print(f"Scoring takes {on:.2f} s with segments and {off:.2f} s without: {on / off - 1:+.0%}.\n")


def gate(scale: float) -> None:
    project = Project(scale)
    if not (project.folder / "warehouse" / "metrics.duckdb").exists():
        TimedNight.of(project)
    command = [NIGHTRANK, "gate", "good", "--baseline", "fair", "--date", project.date]
    for _ in range(3):  # the first may have to fetch its files from the disk
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=project.folder, stdout=subprocess.PIPE, text=True) as process:
            verdict, decided = process.stdout.readline().strip(), time.perf_counter() - started
            process.communicate()
        published = time.perf_counter() - started
        print(f"{verdict} Printed after {decided:.2f} s, and published after {published:.2f} s.\n")


def backfill(log: Path) -> None:
    """On MovieTweetings' ratings.dat."""

    def seconds(days: int) -> float:
        shutil.rmtree(folder := WORKSPACE / "backfill", ignore_errors=True)
        folder.mkdir(parents=True)
        time_command([NIGHTRANK, "init", log.absolute()], cwd=folder)
        command = [NIGHTRANK, "run", "--date", "2013-07-01", "--until", f"2013-07-{days:02}"]
        return time_command(command, cwd=folder, variables=prefect_home()).seconds

    one, month = min(seconds(1), seconds(1)), seconds(31)
    print(f"One date takes {one:.1f} s, and each of 30 further ones {(month - one) / 30:.2f} s.\n")


PARTS: dict[str, Callable[[float], None]] = {"sizes": sizes, "gate": gate, "segments": segments}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--scale", type=float, default=1.0, help="1 is 100M events and 1M users")
    parser.add_argument("--backfill", type=Path, metavar="LOG", help="time a month of MovieTweetings instead")
    options = parser.parse_args()
    if options.backfill:
        backfill(options.backfill)
    for part in options.parts or (() if options.backfill else PARTS):
        PARTS[part](options.scale)
