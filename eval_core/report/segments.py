"""The main metric by segment, and why it moved since the previous date."""

from dataclasses import dataclass

import polars as pl

from eval_core.metrics.segments import ACTIVITY, ITEM_SEGMENTS, POPULARITY
from eval_core.ranking.baselines import BASELINES
from eval_core.report.findings import Row
from eval_core.report.reading import Results
from eval_core.report.wording import ROUNDING, figure, listed, percent
from eval_core.stats.mix import split_change

_BUILT_IN = (*(f"{ACTIVITY}={level}" for level in ("cold", "light", "medium", "heavy")), *ITEM_SEGMENTS)
# An attribute's value that only one user has may well be their name or id.
_IS_ANONYMOUS = (pl.col("users") > 1) | pl.col("dimension").is_in([ACTIVITY, POPULARITY])
_MOVERS = 5
# Among fewer users, a model often has no hit at all, and so an interval of no width.
_ENOUGH_FOR_AN_UPSET = 30


@dataclass(frozen=True)
class Segment:
    name: str
    users: int
    cells: dict[str, Row]  # by model
    top: float


@dataclass(frozen=True)
class Segments:
    dimensions: dict[str, list[Segment]]
    top: float
    withheld: int
    upsets: list[str]


@dataclass(frozen=True)
class Change:
    sentence: str
    rows: list[Row]  # a model each, split by the dimension whose mix explains the most
    movers: list[Row]  # the segments that moved the first of them most


def by_segment(results: Results) -> Segments | None:
    rows = results.segments.filter(date=results.date)
    if rows.is_empty():
        return None
    place = pl.col("segment").replace_strict(_BUILT_IN, range(len(_BUILT_IN)), default=len(_BUILT_IN))
    shown = rows.filter(_IS_ANONYMOUS).sort(place, "dimension", -pl.col("users"), "segment")
    dimensions: dict[str, list[Segment]] = {}
    for (dimension, name), own in shown.rows_by_key(["dimension", "segment"], named=True).items():
        cells: dict[str, Row] = {row["model"]: row for row in own}
        segment = Segment(name, own[0]["users"], cells, max(row["value"] for row in own))
        dimensions.setdefault(dimension, []).append(segment)
    segments = [segment for own in dimensions.values() for segment in own]
    withheld = rows["segment"].n_unique() - len(segments)
    return Segments(
        dimensions, max(segment.top for segment in segments), withheld, _upsets(results, segments)
    )


def _upsets(results: Results, segments: list[Segment]) -> list[str]:
    """Where a segment's best model has its whole interval above that of the best model overall."""
    best = next(iter(results.standings))
    won: dict[str, list[str]] = {}
    for segment in segments:
        leader = max(segment.cells.values(), key=lambda cell: cell["value"])
        if segment.users >= _ENOUGH_FOR_AN_UPSET and leader["ci_low"] > segment.cells[best]["ci_high"]:
            won.setdefault(leader["model"], []).append(segment.name)
    return [f"{model} is clearly ahead of {best} for {listed(names)}." for model, names in won.items()]


def change(results: Results) -> Change | None:
    telling = results.changes.sort(-pl.col("mix").abs(), "dimension").unique("model", keep="first")
    by_model = {row["model"]: row for row in telling.rows(named=True)}
    in_order = sorted(results.standings, key=lambda model: model in BASELINES)
    rows: list[Row] = [by_model[model] for model in in_order if model in by_model]
    if not rows:
        return None
    return Change(_describe(rows[0], results.standings[rows[0]["model"]]), rows, _movers(results, rows[0]))


def _describe(row: Row, now: Row) -> str:
    model, moved, since = row["model"], row["change"], row["previous_date"]
    if max(abs(row["mix"]), abs(row["within"])) < ROUNDING:
        return f"{model} has not moved since {since}."
    before = now["value"] - moved
    share = f" ({percent(abs(moved / before))})" if before > ROUNDING else ""
    is_small = now["ci_high"] is not None and abs(moved) < now["ci_high"] - now["value"]
    size = ", too little to leave its 95% interval" if is_small else ""
    main = "a different mix of users" if abs(row["mix"]) > abs(row["within"]) else "change within segments"
    opposed = row["within"] * moved < 0 and abs(row["within"]) > ROUNDING
    despite = f" Within segments of {row['dimension']} it {_went(row['within'])}." if opposed else ""
    return f"{model} {_went(moved)}{share} since {since}{size}. The main cause is {main}.{despite}"


def _went(difference: float) -> str:
    return f"{'rose' if difference > 0 else 'fell'} by {figure(abs(difference))}"


def _movers(results: Results, row: Row) -> list[Row]:
    own = results.segments.filter(model=row["model"], dimension=row["dimension"])
    parts = split_change(own.filter(date=row["previous_date"]), own.filter(date=results.date))
    named = parts.join(own.filter(_IS_ANONYMOUS), "segment", "semi")
    largest = named.sort(-(pl.col("mix") + pl.col("within")).abs(), "segment").head(_MOVERS)
    return list(largest.rows(named=True))
