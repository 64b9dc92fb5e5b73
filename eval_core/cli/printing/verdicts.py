"""What `gate` prints."""

import sys

from eval_core.cli.output import number, print_error, print_json, print_table, say
from eval_core.gate.checks import CheckResult
from eval_core.gate.freshness import FreshCheck
from eval_core.pipeline.gating import Verdict

_STYLES = {"pass": "bold green", "inconclusive": "bold yellow", "fail": "bold red", "invalid": "bold red"}


def print_verdict(verdict: Verdict, *, as_json: bool) -> None:
    if as_json:
        print_json(verdict.as_dict())
    else:
        _print_text(verdict)
    sys.stdout.flush()  # whoever reads a pipe need not wait for publishing
    # Like any refusal, it belongs in the log of a job that keeps its output for itself.
    if verdict.verdict == "invalid" and not sys.stdout.isatty():
        print_error("\n".join(verdict.reasons))


def _print_text(verdict: Verdict) -> None:
    say(verdict.headline, _STYLES[verdict.verdict])
    for reason in verdict.reasons:
        say(reason)
    if checks := verdict.decision.checks:
        say()
        headers = ["", "candidate", "baseline", "change", "at least", "at most", "margin", "users"]
        print_table(headers, map(_check_cells, checks))
    if verdict.fresh_checks:
        say()
        print_table(
            ["", "judged", "fresh", "limit", ""], map(_fresh_cells, verdict.fresh_checks), left=(0, 4)
        )
    if verdict.remarks:
        say()
    for remark in verdict.remarks:
        say(remark)


def _check_cells(check: CheckResult) -> list[str]:
    """The bounds on d are shown as bounds on the change, so that they can be read against the margin."""
    bounds = (check.slack, check.low, check.high)
    changes = [
        f"{max(-1, own / check.baseline - check.margin):+z.1%}" if check.baseline else "" for own in bounds
    ]
    values = number(check.candidate), number(check.baseline)
    return [check.label, *values, *changes, f"{-check.margin:z.1%}", f"{check.users:,}"]


def _fresh_cells(check: FreshCheck) -> list[str]:
    figures = (f"{round(value, 3):z,g}" for value in (check.judged, check.fresh, check.limit))
    return [check.name, *figures, "ok" if check.passed else "FAILED"]
