"""What `gate` prints."""

import sys
from collections.abc import Iterator

from eval_core.cli.blocks import Block, Grid, GridRow, Line, show
from eval_core.cli.output import number, print_error, print_json
from eval_core.common.figures import signed_percent
from eval_core.gate.checks import CheckResult
from eval_core.gate.decision import Decision
from eval_core.gate.freshness import FreshCheck
from eval_core.gate.phrasing import bounds
from eval_core.pipeline.gating import Verdict
from eval_core.stats.exposure import REWARD
from eval_core.stats.leaks import DayHits

_STYLES = {"pass": "bold green", "inconclusive": "bold yellow", "fail": "bold red", "invalid": "bold red"}


def print_verdict(verdict: Verdict, *, as_json: bool, verbose: bool) -> None:
    if as_json:
        print_json(verdict.as_dict())
    else:
        show(verdict_blocks(verdict, verbose=verbose))
    sys.stdout.flush()  # whoever reads a pipe need not wait for publishing
    # Like any refusal, it belongs in the log of a job that keeps its output for itself.
    if verdict.verdict == "invalid" and not sys.stdout.isatty():
        print_error("\n".join(verdict.reasons))


def verdict_blocks(verdict: Verdict, *, verbose: bool) -> Iterator[Block]:
    """Yield the verdict, its reasons and the checks behind it. `verbose` adds those that changed nothing."""
    decision = verdict.decision
    yield Line(verdict.headline, _STYLES[verdict.verdict])
    yield from map(Line, verdict.reasons)
    if decision.checks:
        yield from (Line(), _checks_table(decision, verbose=verbose))
        yield from (Line(note, "dim") for note in _how_to_read(decision))
    for whose, leak in decision.leaks.items():
        yield Line(f"\n{whose}, by day of the window:")
        yield Grid.of(
            ["day", "relevant", "hits", "expected", "hits per expected"], map(_day_cells, leak.days)
        )
    if fresh_checks := [check for check in verdict.fresh_checks if verbose or not check.passed]:
        yield Line()
        yield Grid.of(
            ["artifact", "judged", "fresh", "limit", "result"], map(_fresh_cells, fresh_checks), left=(0, 4)
        )
    if verdict.remarks:
        yield Line()
    yield from map(Line, verdict.remarks)


def _checks_table(decision: Decision, *, verbose: bool) -> Grid:
    """Return a row per check, the deciding one first. Beneath it, `verbose` adds each of its windows."""
    status_of = {
        check.label: status for check, status in zip(decision.checks, decision.statuses, strict=True)
    }
    deciding, *others = decision.checks
    rows = [GridRow(_check_cells(deciding.label, deciding, status_of[deciding.label]), "bold")]
    if verbose:
        by_label = {check.label: check for check in others}  # The newest window is also a check.
        for date, window in decision.windows.items():
            check = by_label.pop(window.label, window)
            rows.append(GridRow(_check_cells(f"  {date}", check, status_of.get(check.label, ""))))
        others = list(by_label.values())
    for check in others:
        status = status_of[check.label]
        if verbose or check.use != "must not fail" or status in ("fails", "unsettled"):
            rows.append(GridRow(_check_cells(check.label, check, status)))
    headers = ["check", "candidate", "baseline", "change", "bounds", "margin", "users", "result"]
    return Grid(headers, rows, left=(0, 7))


def _check_cells(label: str, check: CheckResult, status: str) -> list[str]:
    change = "" if check.change is None else signed_percent(check.change)
    limit = f"{check.margin:+.1%}" if check.lower_is_better else f"{-check.margin:z.1%}"
    margin = "" if check.use == "shown" else limit
    values = (check.candidate, check.baseline)
    cells = [number(value, beside=values) for value in values]
    return [
        label,
        *cells,
        change,
        "same lists" if check.identical else bounds(check),
        margin,
        f"{check.users:,}",
        status,
    ]


def _how_to_read(decision: Decision) -> Iterator[str]:
    if "not judged" in decision.statuses:
        yield 'A check is "not judged" where the reason above decides, whatever the check shows.'
    if set(decision.statuses) == {"not judged"} or all(check.identical for check in decision.checks):
        return
    yield "A check passes if both bounds are better than the margin, and fails if both are worse."
    if "unsettled" in decision.statuses:
        yield "The worse bound allows for rare large losses that these users may not show, so few users make it wide."
    if "does not decide" not in decision.statuses:
        return
    if decision.checks[0].label == REWARD:
        yield "The reward decides, because a logged metric favours whichever model was served."
    else:
        yield "The reward is too uncertain to decide."


def _day_cells(day: DayHits) -> list[str]:
    ratio = f"{day.hits / day.expected:.2f}" if day.expected else ""
    return [str(day.day + 1), f"{day.pairs:,}", f"{day.hits:,.0f}", f"{day.expected:,.1f}", ratio]


def _fresh_cells(check: FreshCheck) -> list[str]:
    figures = (f"{round(value, 3):z,g}" for value in (check.judged, check.fresh, check.limit))
    return [check.name, *figures, "passes" if check.passed else "fails"]
