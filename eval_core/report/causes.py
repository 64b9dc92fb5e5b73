"""The possible causes of a move whose size can be measured, and the rule for naming one."""

from collections.abc import Sequence
from dataclasses import dataclass

from eval_core.common.figures import figure
from eval_core.report.glossary import segment_name
from eval_core.report.moves import Move
from eval_core.report.published_rows import ReportedRun
from eval_core.results import Row
from eval_core.results.differences import item_label
from eval_core.results.named_metrics import is_lower_better
from eval_core.stats.intervals import ROUNDING
from eval_core.stats.mix import is_remainder

_HALF = 0.5


@dataclass(frozen=True)
class Cause:
    """One possible cause of a move."""

    name: str  # follows "comes from"
    kind: str  # stands in the list of what was ruled out
    size: float  # its part of the change, in the metric's unit
    evidence: str
    explains: bool
    dimension: str | None = None  # the grouping of users that shows it


def possible_causes(move: Move, segments: Sequence[Row], items: Sequence[Row]) -> list[Cause]:
    """Return the causes that the published tables can measure, the most direct first.

    `segments` are the move's rows of `split_change`, and `items` its rows of sql/report/moved_items.sql.
    """
    causes = (
        _missing_lists(move),
        _mix_of_users(move, segments),
        _rewarded_items(move),
        _one_segment(move, segments),
        _one_item(move, items),
    )
    return [cause for cause in causes if cause]


def is_most(move: Move, size: float) -> bool:
    """Return whether a part of the change is over half of it."""
    return size / move.change > _HALF


def _stands_out(move: Move, part_before: float, part_change: float) -> bool:
    """Return whether, without this part of the metric, the relative change would be under half as large.

    A large part holds most of any change, so its size alone would prove nothing.
    """
    rest_before = move.before - part_before
    rest_change = move.change - part_change
    if rest_before <= ROUNDING:
        return False
    return (rest_change / rest_before) / (move.change / move.before) < _HALF


def _missing_lists(move: Move) -> Cause | None:
    """Measure what a change in the share of users without a list, who score 0, does to the mean."""
    unit = "requests" if "requests_without_list" in move.later.results.counts[move.model] else "users"
    before, after = (_share_without_list(run, move.model, unit) for run in move.runs)
    if before is None or after is None or before == after or is_lower_better(move.metric):
        return None
    values = ((move.before, before), (move.after, after))
    values_with_list = [value / (1 - share) for value, share in values if share < 1]
    size = (before - after) * sum(values_with_list) / len(values_with_list)
    evidence = (
        f"The share of {unit} that got no list, and so scored 0, went from {before:.1%} to {after:.1%}. "
        f"That accounts for about {size:+z.4f}."
    )
    name = f"{'more' if after > before else 'fewer'} missing lists"
    return Cause(name, "missing lists", size, evidence, is_most(move, size))


def _share_without_list(run: ReportedRun, model: str, unit: str) -> float | None:
    without_list = run.results.counts[model].get(f"{unit}_without_list")
    scored = run.results.counts[None].get(unit)
    return without_list / scored if without_list is not None and scored else None


def _mix_of_users(move: Move, segments: Sequence[Row]) -> Cause | None:
    """Measure the mix under the grouping of users in which it explains most."""
    mixes = dict.fromkeys(sorted({part["dimension"] for part in segments}), 0.0)
    if not mixes:
        return None
    for part in segments:
        mixes[part["dimension"]] += part["mix"]
    dimension = max(mixes, key=lambda dimension: round(move.sign * mixes[dimension], 12))
    size = mixes[dimension]
    evidence = (
        f"With users grouped by {dimension}, {size:+z.4f} comes from segments growing or shrinking, and "
        f"{move.change - size:+z.4f} from changes within them."
    )
    return Cause(
        "a different mix of users", "the mix of users", size, evidence, is_most(move, size), dimension
    )


def _rewarded_items(move: Move) -> Cause | None:
    """Measure the part of the metric that is earned on items which the impressions show as rewarded."""
    before, after = (_earned_on_rewarded(run, move.model) for run in move.runs)
    if before is None or after is None:
        return None
    evidence = (
        f"The impressions show which served items each user clicked, or otherwise rewarded. On those items "
        f"the model earned {_from_to(before, after)}. On all other items it earned "
        f"{_from_to(move.before - before, move.after - after)}."
    )
    name = "clicks on the lists that were served"
    return Cause(name, name, after - before, evidence, _stands_out(move, before, after - before))


def _earned_on_rewarded(run: ReportedRun, model: str) -> float | None:
    # A warehouse that an earlier version published lacks the column.
    parts = {row["model"]: row.get("metric_from_rewarded") for row in run.results.rewards}
    return parts.get(model)


def _one_segment(move: Move, segments: Sequence[Row]) -> Cause | None:
    """Measure the segment whose change in value adds most, among those that hold at most half of the users."""
    named = (part for part in segments if not is_remainder(part["segment"]))
    small = [part for part in named if 0 < part["share_before"] <= _HALF and 0 < part["share_after"] <= _HALF]
    if not small:
        return None
    part = max(small, key=lambda part: move.sign * part["within"])
    size = part["within"]
    evidence = (
        f"In that segment, which holds {part['share_after']:.1%} of the users, the model scored "
        f"{figure(part['value_before'])} before and {figure(part['value_after'])} after. "
        f"That accounts for {size:+z.4f}."
    )
    explains = _stands_out(move, part["share_before"] * part["value_before"], size)
    name = f"the segment “{segment_name(part['segment'])}”"
    return Cause(name, "any one small segment", size, evidence, explains, part["dimension"])


def _one_item(move: Move, items: Sequence[Row]) -> Cause | None:
    """Measure the item that adds most to the change."""
    if not items:
        return None
    item, *others = sorted(items, key=lambda item: -move.sign * _change_of(item))
    size = _change_of(item)
    evidence = f"On that item the model earned {_from_to(item['before'], item['after'])}."
    # Where items come and go, many each move by more than the whole does, and cancel out.
    is_alone = all(abs(_change_of(other)) < _HALF * abs(size) for other in others)
    explains = is_alone and _stands_out(move, item["before"], size)
    return Cause(f"the item {item_label(item)}", "any one item", size, evidence, explains)


def _change_of(item: Row) -> float:
    return float(item["after"] - item["before"])


def _from_to(before: float, after: float) -> str:
    return f"{figure(before)} before and {figure(after)} after ({after - before:+z.4f})"
