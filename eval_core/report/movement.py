"""The section "Why it moved": each model's change since an earlier date, led by its cause."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from eval_core.common.figures import figure
from eval_core.common.plurals import counted
from eval_core.metrics.segments import is_item_segment
from eval_core.report.causes import Cause, is_most, possible_causes
from eval_core.report.glossary import segment_name
from eval_core.report.moves import Move
from eval_core.report.published_rows import PublishedRows, ReportedRun
from eval_core.results import Row
from eval_core.results.phrases import listed
from eval_core.results.view import average_of
from eval_core.stats.falls import MIN_NIGHTS
from eval_core.stats.intervals import ROUNDING
from eval_core.stats.mix import is_remainder, split_change, with_remainders

_MOST_SEGMENTS = 6
# Counts whose effect on the metric is not known, each with its whole and its words.
_SHARES = {
    "relevant_pairs_seen": ("positive_pairs", "users' choices that were left out as already seen"),
    "repeat_pairs": ("relevant_pairs", "users' choices that were repeats"),
    "users_on_fallback": ("users", "users who got the fallback"),
}


def changes(rows: PublishedRows) -> list[Row]:
    """Return the change since each earlier date that was measured in the same way, oldest first."""
    *earlier_runs, later = rows.runs
    comparable = [
        run
        for run in earlier_runs
        if run.facts["definition"] == later.facts["definition"] and run.results.metric == later.results.metric
    ]
    if not comparable:
        return []
    segments = _split_by_segment(comparable, later).rows_by_key(["since", "model"], named=True)
    items = rows.moved_items.rows_by_key(["since", "model"], named=True)
    periods: list[Row] = []
    for earlier in comparable:
        models = [model for model in later.results.standings if model in earlier.results.standings]
        moves = {model: Move(model, earlier, later) for model in models}
        explained = {}
        for model, move in moves.items():
            key = earlier.date, model
            explained[model] = _explained(move, moves, segments.get(key, []), items.get(key, []))
        periods.append({"since": earlier.date, "models": explained})
    return periods


def alert_status(rows: PublishedRows) -> str | None:
    """Return a sentence if there are too few dates yet for the alert on a fall."""
    dates = rows.earlier_values(rows.runs[-1])["date"].n_unique()
    if dates >= MIN_NIGHTS:
        return None
    return (
        f"The alert on a fall starts once {MIN_NIGHTS} earlier dates are complete and measured in the same way. "
        f"So far there {'is' if dates == 1 else 'are'} {dates}."
    )


def _explained(move: Move, moves: Mapping[str, Move], segments: Sequence[Row], items: Sequence[Row]) -> Row:
    """Return the sentences and the tables on one move. `moves` has every model's move over the same dates."""
    causes = possible_causes(move, segments, items) if move.sign else []
    # In noise, some part is always large by chance.
    tested = causes if move.is_clear else []
    cause = next((cause for cause in tested if cause.explains), None)
    groupings = (possible.dimension for possible in (cause, *causes) if possible)
    dimension = next(filter(None, groupings), None)
    return {
        "lead": _lead(move, cause),
        "summary": _summary(move),
        "evidence": cause.evidence if cause else _undecided(move, tested),
        "ruled_out": _ruled_out(move, tested),
        "context": [*_other_moves(move, moves), *_changed_shares(move), *_ageing(move)] if move.sign else [],
        "is_clearly_worse": move.is_clear and move.is_for_the_worse,
        "before": move.before,
        "after": move.after,
        "ages": _ages(move),
        "dimension": dimension,
        "segments": _segment_table([part for part in segments if part["dimension"] == dimension]),
        "items": items,
    }


def _lead(move: Move, cause: Cause | None) -> str:
    """Return the change with its cause and how much that explains, or with the reason why none is named."""
    subject = f"The {move.metric} of {move.model}"
    if not move.sign:
        return f"{subject} is the same as on {move.earlier.date}."
    verb, noun = ("risen", "rise") if move.sign > 0 else ("fallen", "fall")
    size = f" {abs(move.change / move.before):,.1%}" if move.before else ""
    change = f"{subject} has {verb}{size} since {move.earlier.date}."
    if not move.is_clear:
        return f"{change} The {noun} may be noise, so no cause is named."
    if not cause:
        return f"{change} The cause is unknown."
    is_all = abs(cause.size) >= abs(move.change) - ROUNDING
    return f"{change} {'All' if is_all else 'Most'} of the {noun} comes from {cause.name}."


def _summary(move: Move) -> str:
    before = f"{figure(move.before)} on {move.earlier.date}"
    after = f"{figure(move.after)} on {move.later.date}"
    summary = f"The model scored {before} and {after} ({move.change:+z.4f})."
    if provisional := [str(run.date) for run in move.runs if not run.is_complete]:
        verb = "is" if len(provisional) == 1 else "are"
        summary += (
            f" {listed(provisional)} {verb} provisional, and an incomplete window can itself move a value."
        )
    return summary


def _undecided(move: Move, causes: Sequence[Cause]) -> str | None:
    """Return a sentence on a part that holds most of the change without explaining it, if there is such a part."""
    cause = next((cause for cause in causes if is_most(move, cause.size)), None)
    if not cause:
        return None
    return (
        f"Most of the change ({cause.size:+z.4f}) lies in {cause.name}, but other parts of the metric moved too "
        "much to call that the cause."
    )


def _ruled_out(move: Move, causes: Sequence[Cause]) -> str | None:
    kinds = [cause.kind for cause in causes if not is_most(move, cause.size)]
    age_before, age_after = _ages(move)
    if causes and age_before is not None and age_before == age_after:
        kinds.append("the age of the training data")
    return f"Ruled out as the main cause: {listed(kinds, most=None)}." if kinds else None


def _other_moves(move: Move, moves: Mapping[str, Move]) -> Iterator[str]:
    others = [other for other in moves.values() if other.model not in (move.model, "random")]
    has_baseline = any(other.model not in move.later.results.models for other in others)
    if move.is_clear and has_baseline and all(other.sign == move.sign for other in others):
        names = listed([other.model for other in others])
        verb = "rose" if move.sign > 0 else "fell"
        yield f"{names} {verb} too, so part of the cause may lie in the data."


def _changed_shares(move: Move) -> Iterator[str]:
    counts_by_run = [run.results.counts[None] | run.results.counts[move.model] for run in move.runs]
    for part, (whole, words) in _SHARES.items():
        if all(part in counts and counts.get(whole) for counts in counts_by_run):
            before, after = (counts[part] / counts[whole] for counts in counts_by_run)
            if round(before, 2) != round(after, 2):
                yield f"The share of {words} went from {before:.1%} to {after:.1%}."


def _ageing(move: Move) -> Iterator[str]:
    before, after = _ages(move)
    if before is not None and after is not None and before != after:
        yield f"The age of the model's training data went from {counted(before, 'day')} to {counted(after, 'day')}."


def _ages(move: Move) -> list[int | None]:
    """Return, for each of the two dates, the days since the model's training data ended."""
    ages = []
    for run in move.runs:
        trained = run.model_facts.get(move.model, {}).get("trained_until")
        ages.append(round((run.facts["window_start"] - trained) / dt.timedelta(days=1)) if trained else None)
    return ages


def _segment_table(parts: Sequence[Row]) -> list[Row]:
    """Return the segments that moved the mean most, and one row for all the others."""
    named = [part for part in parts if not is_remainder(part["segment"])][:_MOST_SEGMENTS]
    table = [_segment_row(part) for part in named]
    if others := [part for part in parts if part not in named]:
        # Their value is left out, as it may be that of very few users.
        columns = ("share_before", "share_after", "within", "mix")
        sums = {column: sum(part[column] for part in others) for column in columns}
        table.append({"segment": "All other users", **sums})
    return table


def _segment_row(part: Row) -> Row:
    row = {**part, "segment": segment_name(part["segment"])}
    for end in ("before", "after"):
        # An unpublished segment may have a few users, so its share is unknown.
        if row[f"value_{end}"] is None:
            row[f"share_{end}"] = None
    return row


def _split_by_segment(earlier_runs: Sequence[ReportedRun], later: ReportedRun) -> pl.DataFrame:
    """Split each change under each grouping of users. The segments that moved the mean most come first."""
    keys = ["since", "model", "dimension"]
    later_segments = _user_segments(later)
    before = pl.concat(_user_segments(run).with_columns(since=run.date) for run in earlier_runs)
    after = pl.concat(later_segments.with_columns(since=run.date) for run in earlier_runs)
    parts = split_change(before.join(after, keys, "semi"), after.join(before, keys, "semi"), keys)
    return parts.sort(-(pl.col("mix") + pl.col("within")).abs(), "segment")


def _user_segments(run: ReportedRun) -> pl.DataFrame:
    """Return each model's main metric by segment, where the segments of each dimension hold every user."""
    of_items = [segment for segment in run.segments["segment"].unique() if is_item_segment(segment)]
    segments = run.segments.filter(~pl.col("segment").is_in(of_items), metric=run.results.metric)
    totals = run.results.main(run.results.overall).with_columns(dimension="segment")
    weight = "requests" if average_of(run.facts) == "request" else "users"
    rows = pl.concat(
        table.select("model", "dimension", "segment", "value", users=weight) for table in (segments, totals)
    )
    return with_remainders(rows.drop_nulls("value"), ["model"])
