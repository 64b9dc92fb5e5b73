"""Findings as lines: one for each kind, or one for each finding."""

from collections.abc import Iterable

from eval_core.cli.blocks import Line
from eval_core.results.findings import Finding, Level, one_per_kind

_STYLES: dict[Level, str] = {"fault": "yellow", "doubt": "yellow", "routine": "dim"}


def line_per_kind(findings: Iterable[Finding]) -> list[Line]:
    return [Line(summary.text, _STYLES[summary.level]) for summary in one_per_kind(findings)]


def line_per_finding(findings: Iterable[Finding]) -> list[Line]:
    return [Line(str(finding), _STYLES[finding.level]) for finding in findings]
