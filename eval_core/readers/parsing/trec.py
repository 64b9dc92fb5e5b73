"""TREC runs and qrels: fields between tabs or any other white space, with no header."""

import re
from pathlib import Path

from eval_core.readers.parsing.dialect import SAMPLE_LINES, Dialect

_RUN_COLUMNS = ["query_id", "iteration", "doc_id", "stated_rank", "score", "run_tag"]
RUN = Dialect("\t", _RUN_COLUMNS, None, 0, quote="", standard="run")
QRELS = Dialect("\t", ["query_id", "iteration", "doc_id", "relevance"], None, 0, quote="", standard="qrels")

_TOPIC = r"[^\t,;|]+\t"
_RUN_LINE = re.compile(_TOPIC + r"([Qq]?0|[Qq]\d+|ITER)\t[^\t]+\t\d+\t[^\t ]+\t[^\t]+")
# The second field tells qrels from four columns of user, item, rating and time.
_QRELS_LINE = re.compile(_TOPIC + r"[Qq]?0\t[^\t]+\t-?\d{1,3}(\.0+)?")
# Some collections put the round of judging there, which could as well be a rank.
_QRELS_LINE_WITH_ROUND = re.compile(_TOPIC + r"(\d(\.5)?\t\w*[A-Za-z]\S*|0\t[^\t]+)\t-?\d{1,3}")


def trec_dialect(lines: list[str], *, has_positions: bool = False) -> Dialect | None:
    """Return RUN or QRELS, if most lines have that form. Where the user gave positions, it must be beyond doubt.

    >>> trec_dialect(["301 0 CR93E-1282 1"]) is QRELS, trec_dialect(["196 242 3 881250949"])
    (True, None)
    """
    texts = [line.encode() for line in lines[:SAMPLE_LINES] if line.strip() and not line.startswith("#")]
    forms = [(RUN, _RUN_LINE), (QRELS, _QRELS_LINE)]
    if not has_positions:
        forms.append((QRELS, _QRELS_LINE_WITH_ROUND))
    for dialect, form in forms:
        fits = [form.fullmatch(_with_tabs(text, dialect).decode()) is not None for text in texts]
        if fits and fits[0] and sum(fits) > len(fits) / 2:
            return dialect
    return None


def write_with_tabs(path: Path, dialect: Dialect, copy: Path) -> Path:
    """Write a tab-separated copy, line for line. Like trec_eval, drop comments and extra fields of a run."""
    with path.open("rb") as lines, copy.open("wb") as target:
        for line in lines:
            target.write(b"\n" if line.startswith(b"#") else _with_tabs(line, dialect) + b"\n")
    return copy


def _with_tabs(line: bytes, dialect: Dialect) -> bytes:
    width = len(dialect.columns)
    fields = line.split()
    if len(fields) <= width:
        return b"\t".join(fields)
    between_tabs = [field.strip() for field in line.strip().split(b"\t")]
    if len(between_tabs) == width:  # and so an id may hold spaces
        return b"\t".join(between_tabs)
    return b"\t".join(fields[:width] if dialect is RUN else fields)
