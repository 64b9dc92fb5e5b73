"""TREC runs and qrels: fields between any white space, with no header."""

import re
from pathlib import Path

from eval_core.readers.parsing.dialect import Dialect

RUN = Dialect("\t", ["query_id", "iteration", "doc_id", "stated_rank", "score", "run_tag"], None, 0)
QRELS = Dialect("\t", ["query_id", "iteration", "doc_id", "relevance"], None, 0)

_TOPIC = r"\s*[^\s,;|]+\s+"
_RUN_LINE = re.compile(_TOPIC + r"([Qq]?0|[Qq]\d+|ITER)\s+\S+\s+\d+\s+\S+\s+\S")
# The second field tells qrels from four columns of user, item, rating and time.
_QRELS_LINE = re.compile(_TOPIC + r"([Qq]?0\s+\S+|\d(\.5)?\s+\w*[A-Za-z]\S*)\s+-?\d{1,3}\s*$")


def trec_dialect(lines: list[str]) -> Dialect | None:
    """Return RUN or QRELS, if most lines have that form.

    >>> trec_dialect(["301 0 CR93E-1282 1"]) is QRELS, trec_dialect(["196 242 3 881250949"])
    (True, None)
    """
    rows = [line for line in lines[:200] if _has_fields(line)]
    for dialect, form in ((RUN, _RUN_LINE), (QRELS, _QRELS_LINE)):
        if rows and form.match(rows[0]) and sum(bool(form.match(row)) for row in rows) > len(rows) / 2:
            return dialect
    return None


def write_with_tabs(path: Path, dialect: Dialect, copy: Path) -> Path:
    """Write a tab-separated copy, line for line. Like trec_eval, drop comments and extra fields of a run."""
    fields = slice(len(RUN.columns) if dialect is RUN else None)
    with path.open("rb") as lines, copy.open("wb") as target:
        for line in lines:
            target.write(b"\n" if line.startswith(b"#") else b"\t".join(line.split()[fields]) + b"\n")
    return copy


def _has_fields(line: str) -> bool:
    return bool(line.strip()) and not line.startswith("#")
