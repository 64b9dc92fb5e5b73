"""What `score` prints."""

from collections import defaultdict
from typing import Any

from eval_core.api.results import Comparison
from eval_core.cli.blocks import show
from eval_core.cli.output import number, print_json, print_table, say, terminal_width
from eval_core.cli.printing.findings import line_per_kind
from eval_core.cli.printing.leaderboard import leaderboard
from eval_core.common.plurals import counted
from eval_core.errors import InputError
from eval_core.metrics.segments import ALL
from eval_core.results.bounds import cut_intervals
from eval_core.results.findings import NoValue
from eval_core.results.view import Results

_SMALLEST_P = 0.0001  # that is printed as a number


def print_scores(comparison: Comparison, *, as_json: bool) -> None:
    """Print the models' metrics and differences. Beside JSON, remarks go to standard error."""
    results = comparison.view
    if results.metrics.is_empty():
        raise InputError(" ".join(map(str, results.found(NoValue))))
    for source, reading in comparison.readings.items():
        say(f"{source}: {reading}", "dim", stderr=as_json)
    if as_json:
        print_json(_json_rows(results, comparison))
    else:
        _print_sizes(comparison)
        show(leaderboard(results, terminal_width()))
        if len(comparison.by_model) > 1:
            _print_differences(results)
        if results.findings:
            say()
    for line in line_per_kind(results.findings):
        say(*line, stderr=as_json)


def _print_sizes(comparison: Comparison) -> None:
    counts = comparison.counts
    if comparison.has_users:
        sizes = {"user": counts["users"], "request": counts.get("requests")}
    else:
        sizes = {"request": counts.get("requests", counts["users"])}
    sizes["relevant pair"] = counts["relevant_pairs"]
    say(", ".join(counted(size, noun) for noun, size in sizes.items() if size), "bold")


def _print_differences(results: Results) -> None:
    differences = results.comparisons.filter(
        candidates=results.metrics["candidates"][0], metric=results.metric
    )
    rows = []
    for row in cut_intervals(differences).rows(named=True):
        interval = ""
        if row["ci_low"] is not None:
            interval = " to ".join(number(row[end], signed=True) for end in ("ci_low", "ci_high"))
        p_value = f"<{_SMALLEST_P}" if row["p_value"] < _SMALLEST_P else number(row["p_value"])
        pair = f"{row['model']} − {row['versus']}"
        rows.append(
            [pair, number(row["difference"], signed=True), interval, p_value, row["winner"] or "unclear"]
        )
    say()
    print_table([results.metric, "difference", "95% interval", "p (Holm)", "better"], rows, left=(0, 4))


def _json_rows(results: Results, comparison: Comparison) -> list[dict[str, Any]]:
    """Return a row per model, candidates and metric. With several models, each lists its paired differences."""
    metrics = results.metrics
    if (metrics["segment"] == ALL).all():
        metrics = metrics.drop("segment")
    if "requests" not in comparison.counts:
        metrics = metrics.drop("requests")
    differences: dict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
    for difference in results.comparisons.to_dicts():
        key = tuple(difference.pop(column) for column in ("model", "candidates", "metric"))
        differences[key].append(difference)
    rows = metrics.to_dicts()
    for row in rows:
        row["counts"] = results.counts[None] | results.counts[row["model"]]
        row["readings"] = comparison.readings
        if len(comparison.by_model) > 1:
            row["comparisons"] = differences[row["model"], row["candidates"], row["metric"]]
    return rows
