"""What `gate` prints."""

import sys
from collections.abc import Iterator

from eval_core.cli.blocks import Block, Grid, Line, show
from eval_core.cli.output import number, print_error, print_json
from eval_core.gate.checks import CheckResult
from eval_core.gate.decision import Decision
from eval_core.gate.freshness import FreshCheck
from eval_core.pipeline.gating import Verdict
from eval_core.stats.leaks import DayHits

_STYLES = {"pass": "bold green", "inconclusive": "bold yellow", "fail": "bold red", "invalid": "bold red"}


def print_verdict(verdict: Verdict, *, as_json: bool) -> None:
    if as_json:
        print_json(verdict.as_dict())
    else:
        show(verdict_blocks(verdict))
    sys.stdout.flush()  # whoever reads a pipe need not wait for publishing
    # Like any refusal, it belongs in the log of a job that keeps its output for itself.
    if verdict.verdict == "invalid" and not sys.stdout.isatty():
        print_error("\n".join(verdict.reasons))


def verdict_blocks(verdict: Verdict) -> Iterator[Block]:
    yield Line(verdict.headline, _STYLES[verdict.verdict])
    yield from map(Line, verdict.reasons)
    if verdict.decision.checks:
        yield Line()
        headers = ["", "candidate", "baseline", "change", "at least", "at most", "margin", "users"]
        yield Grid.of(headers, _check_rows(verdict.decision))
    for whose, leak in verdict.decision.leaks.items():
        yield Line(f"\n{whose}, by day of the window:")
        yield Grid.of(
            ["day", "relevant", "hits", "expected", "hits per expected"], map(_day_cells, leak.days)
        )
    if verdict.fresh_checks:
        yield Line()
        yield Grid.of(
            ["", "judged", "fresh", "limit", ""], map(_fresh_cells, verdict.fresh_checks), left=(0, 4)
        )
    if verdict.remarks:
        yield Line()
    yield from map(Line, verdict.remarks)


def _check_rows(decision: Decision) -> Iterator[list[str]]:
    deciding, *others = decision.checks
    yield _check_cells(deciding.label, deciding)
    windows = {check.label: (date, check) for date, check in decision.windows.items()}
    yield from (_check_cells(f"  {date}", check) for date, check in windows.values())
    yield from (_check_cells(check.label, check) for check in others if check.label not in windows)


def _check_cells(label: str, check: CheckResult) -> list[str]:
    shares = (check.change, check.change_low, check.change_high)
    changes = ["" if share is None else f"{share:+z.1%}" for share in shares]
    limit = f"{check.margin:+.1%}" if check.lower_is_better else f"{-check.margin:z.1%}"
    margin = "" if check.use == "shown" else limit
    return [label, number(check.candidate), number(check.baseline), *changes, margin, f"{check.users:,}"]


def _day_cells(day: DayHits) -> list[str]:
    ratio = f"{day.hits / day.expected:.2f}" if day.expected else ""
    return [str(day.day + 1), f"{day.pairs:,}", f"{day.hits:,.0f}", f"{day.expected:,.1f}", ratio]


def _fresh_cells(check: FreshCheck) -> list[str]:
    figures = (f"{round(value, 3):z,g}" for value in (check.judged, check.fresh, check.limit))
    return [check.name, *figures, "ok" if check.passed else "FAILED"]
