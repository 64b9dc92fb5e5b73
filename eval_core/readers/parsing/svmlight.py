"""SVMlight lines, as LightGBM and XGBoost read them: `label qid:7 1:0.5 2:0.1 # comment`, with or without the qid."""

import re
from pathlib import Path

from eval_core.readers.parsing.dialect import SAMPLE_LINES, Dialect

WITH_QIDS = Dialect("\t", ["label", "qid"], None, 0, standard="svmlight")
LABELS_ONLY = Dialect("\t", ["label"], None, 0, standard="svmlight")

_NUMBER = r"(?:[-+]?[\d.]+(?:[eE][-+]?\d+)?|[-+]?(?i:nan|inf))"
_LINE = re.compile(rf"{_NUMBER}(?::{_NUMBER})?(?P<qid>\s+qid:\S+)?(?P<features>(?:\s+\d+:{_NUMBER})*+)")


def svmlight_dialect(lines: list[str]) -> Dialect | None:
    """Return the dialect of the labels and any qids, if the lines have this form.

    >>> svmlight_dialect(["2 qid:1 1:0.5 # doc"]) is WITH_QIDS, svmlight_dialect(["2 1"])
    (True, None)
    """
    texts = [line.partition("#")[0].strip() for line in lines[:SAMPLE_LINES]]
    matches = []
    for text in filter(None, texts):
        match = _LINE.fullmatch(text)
        if match is None:
            return None
        matches.append(match)
    if any(match["qid"] for match in matches):
        return WITH_QIDS
    return LABELS_ONLY if any(match["features"] for match in matches) else None


def write_labels(path: Path, copy: Path) -> Path:
    """Write a tab-separated copy of the labels and any qids, line for line."""
    with path.open("rb") as lines, copy.open("wb") as target:
        for line in lines:
            fields = line.partition(b"#")[0].split(maxsplit=2)
            labels = [field.partition(b":")[0] for field in fields[:1]]  # a weight may follow the colon
            qids = [field.removeprefix(b"qid:") for field in fields[1:2] if field.startswith(b"qid:")]
            target.write(b"\t".join(labels + qids) + b"\n")
    return copy
