"""Nights with a measured curve, experiments, Markdown and pooling; and `Backtest`: python -m benchmarks.decisions"""

import argparse
import datetime as dt
import time
from collections.abc import Callable

import numpy as np
import polars as pl

from benchmarks.business import compared
from benchmarks.harness import print_table
from benchmarks.projects import CUTOFF_DAY, QUALITIES, Project
from eval_core import Backtest
from eval_core.cli.markdown_file import write_markdown
from eval_core.cli.printing.nights import night_for_markdown
from eval_core.configuration import read_configuration
from eval_core.pipeline.night.nightly import Night, run_nightly
from eval_core.simulation.serving import SLOTS, serve

EXPERIMENTS, KPIS = 200, 5
SHUFFLED = 0.05
WINDOWS = 3


def write_inputs(project: Project) -> None:
    """Write 28 days of impressions, in which each user makes about a request a week, and a table of A/B tests."""
    shop, folder = project.shop, project.folder
    if (folder / "experiments.csv").exists():
        return
    lists = pl.read_parquet(folder / "recs" / "good").filter(pl.col("rank") <= SLOTS)
    served = (
        shop.item_ids.arg_sort().gather(lists["item_id"] - 1).to_numpy().reshape(-1, SLOTS).astype(np.int64)
    )
    (folder / "impressions").mkdir(exist_ok=True)
    for day in range(shop.days - 28, shop.days):
        traffic = serve(shop, day, served, shop.users // 7, SHUFFLED)
        traffic.impressions().write_parquet(folder / "impressions" / f"{shop.date(day)}.parquet")
    number, kpi = np.divmod(np.arange(EXPERIMENTS * KPIS), KPIS)
    lift = shop.random("lifts").normal(0, 0.03, len(number))
    names = {
        "experiment": number,
        "control": "fair",
        "treatment": "good",
        "start": shop.date(shop.days),
        "kpi": kpi,
    }
    results = {"lift": lift, "ci_low": lift - 0.02, "ci_high": lift + 0.02}
    pl.DataFrame(names | results).write_csv(folder / "experiments.csv")


def seconds_of(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def several_windows(project: Project) -> list[list[object]]:
    """Time the commands and `Backtest` on the same windows, with the log loaded."""
    last = project.shop.date(CUTOFF_DAY)
    dates = [last - dt.timedelta(weeks=back) for back in reversed(range(WINDOWS))]
    file = project.folder / "nightrank.toml"
    text = file.read_text().replace(f"trained_until = {last}", f"trained_until = {dates[0]}")
    file.write_text(f"{text}[gate]\nfind_leaks = false\n")
    project.load()
    rows: list[list[object]] = []
    gate = ("gate", "good", "--baseline", "fair", "--date", str(last), "--windows", str(WINDOWS))
    rows.append(["`nightrank gate`, with nothing to reuse", project.command(*gate).seconds])

    configuration = read_configuration(file)
    nights: list[Night] = []
    rows.append(
        ["The nights of those dates", seconds_of(lambda: nights.append(run_nightly(configuration, dates)))]
    )
    rows.append(["Pooling them for the first line", seconds_of(lambda: nights[0].answer)])
    markdown = project.folder / "answer.md"
    rows.append(["`--markdown`", seconds_of(lambda: write_markdown(markdown, night_for_markdown(nights[0])))])

    made: list[Backtest] = []
    cut = seconds_of(lambda: made.append(Backtest.from_configuration(file, last, windows=WINDOWS)))
    rows.append(["`Backtest.from_configuration`", cut])
    rows.append(["Its `gate`", seconds_of(lambda: made[0].gate("good", "fair"))])
    models = {name: name for name in QUALITIES}
    rows.append(
        [
            "Its `compare` of three models",
            seconds_of(lambda: made[0].compare(models, ["ndcg@10"], sampled=[]).summary),
        ]
    )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="1 is a shop of 40M events")
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    project = Project(0.4 * options.scale).prepare()
    write_inputs(project)
    plain = (project.folder / "nightrank.toml").read_text()
    tests = {f"{EXPERIMENTS} experiments on {KPIS} KPIs": f'{plain}[experiments]\npath = "experiments.csv"'}
    rows = list(compared(project.folder, plain, tests, project.date, options.turns))
    unflagged = f'{plain}[impressions]\npath = "impressions"\ncolumns.shuffled = ""'
    measured = {"A measured curve, beside the default": unflagged.replace('columns.shuffled = ""', "")}
    rows += compared(project.folder, unflagged, measured, project.date, options.turns)
    print_table(["Night", "Seconds", "GB", "Without", "GB", "Ratio"], rows)
    print_table([f"{WINDOWS} windows", "Seconds"], several_windows(project))


if __name__ == "__main__":
    main()
