"""A night after yesterday's, beside a team's own SQL: python -m benchmarks.team_sql [--scales S...]

The SQL removes seen items and computes NDCG and recall at 10. It checks and stores nothing. The night loads a new
day of the log, and computes every default metric, sample, baseline, segment and check.
"""

import argparse
import datetime as dt
import sys
from collections.abc import Callable
from statistics import median

import duckdb

from benchmarks.harness import Measurement, measure, print_table
from benchmarks.projects import QUALITIES, Project
from eval_core.warehouse.runs import Runs

_SPLIT = """
create temp table history as select distinct user_id, item_id from '{log}' where time < '{date}';
create temp table relevant as
from (select distinct user_id, item_id from '{log}' where time >= '{date}' and time < date '{date}' + 7)
anti join history using (user_id, item_id);
create temp table best as
select user_id, count(*) as items, list_sum([1 / log2(1 + slot) for slot in range(1, 1 + least(10, count(*)))]) as dcg
from relevant
group by user_id
"""
_MODEL = """
with unseen as (
    select user_id, item_id, row_number() over (partition by user_id order by rank) as slot
    from '{lists}' anti join history using (user_id, item_id)
), hits as (
    select user_id, count(*) as hits, sum(1 / log2(1 + slot)) as dcg
    from unseen semi join relevant using (user_id, item_id)
    where slot <= 10
    group by user_id
)
select sum(hits.dcg / best.dcg) / count(*), sum(hits / items) / count(*) from best left join hits using (user_id)
"""


def by_sql(folder: str, date: str) -> Callable[[], list[float]]:
    def recalls() -> list[float]:
        # With text ids at 100M events, the query fails within the 4 GB that the night has.
        with duckdb.connect(
            config={"memory_limit": "12GB", "temp_directory": f"{folder}/spilled"}
        ) as database:
            database.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
            database.execute(_SPLIT.format(log=f"{folder}/logs/*.parquet", date=date))
            queries = (_MODEL.format(lists=f"{folder}/recs/{name}/*.parquet") for name in QUALITIES)
            return [database.sql(query).fetchall()[0][1] for query in queries]

    return recalls


def second_night(project: Project, *options: str) -> Measurement:
    """Run yesterday's date without the log's last day, and time today's with it."""
    yesterday = str(dt.date.fromisoformat(project.date) - dt.timedelta(days=1))
    settings = project.prepare().folder / "nightrank.toml"
    today, last_day = settings.read_text(), max((project.folder / "logs").glob("*.parquet"))
    settings.write_text(today.replace(project.date, yesterday))
    held_back = last_day.rename(last_day.with_suffix(".later"))
    try:
        project.command("run", "--date", yesterday, "--no-prefect")
    finally:
        held_back.rename(last_day)
    settings.write_text(today)
    return project.command("run", "--date", project.date, *options)


def compared(project: Project, flags: list[str], empty: float, repeats: int) -> list[object]:
    """Time the night and the query in turns, and return a row of medians. `empty` is taken off each night."""
    nights = []
    queries = []
    for _ in range(repeats):
        nights.append(second_night(project, *flags))
        queries.append(measure("benchmarks.team_sql:by_sql", project.folder, project.date, repeats=1))
    run = Runs(project.folder / "warehouse").all()[-1]
    steps = (f"{timing['step']} {timing['seconds']:.1f}" for timing in run.facts["timings"])
    print(project.label, *steps, sep=", ", file=sys.stderr)

    recalls = run.table("metrics").filter(metric="recall@10", candidates="full", segment="all")["value"]
    gap = max(abs(ours - theirs) for ours, theirs in zip(recalls, queries[-1].values, strict=False))
    ratios = [query.seconds / (night.seconds - empty) for night, query in zip(nights, queries, strict=True)]
    return [
        project.label,
        median(night.seconds for night in nights) - empty,
        max(night.peak_gb for night in nights),
        median(query.seconds for query in queries),
        max(query.peak_gb for query in queries),
        median(ratios),
        f"{min(ratios):.2f} to {max(ratios):.2f}",
        f"{gap:.0e}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", nargs="+", type=float, default=[0.4, 1], help="1 is 100M events")
    parser.add_argument("--ids", nargs="+", choices=["integer", "text"], default=["integer", "text"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-prefect", action="store_true")
    options = parser.parse_args()
    flags = ["--no-prefect"] * options.no_prefect
    empty = min(second_night(Project(0.0005), *flags).seconds for _ in range(2))
    projects = (Project(scale, ids == "text") for scale in options.scales for ids in options.ids)
    rows = [compared(project, flags, empty, options.repeats) for project in projects]
    print(f"An empty run takes {empty:.1f} s, which is taken off each night.\n")
    print_table(["Scale", "Night s", "GB", "SQL s", "GB", "Ratio", "Its range", "Largest difference"], rows)


if __name__ == "__main__":
    main()
