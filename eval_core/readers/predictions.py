"""Put a file of predictions beside the labels of an SVMlight file, line for line, to give scored rows."""

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints
from eval_core.common.plurals import counted
from eval_core.errors import InputError
from eval_core.readers.inputs import Input, read_ahead
from eval_core.readers.sources.paths import matching
from eval_core.readers.tables.raw import ORIGIN, RawTable

_GROUP_SUFFIXES = (".query", ".group")  # LightGBM's, and XGBoost's


def labelled_queries(svmlight: RawTable, path: str) -> pl.DataFrame:
    """Return ORIGIN, `label` and `qid`. Without qids, a file beside `path` gives the size of each query."""
    is_negative_class = pl.col("label").cast(pl.Float64, strict=False) == -1  # as the format spells it
    label = pl.when(is_negative_class).then(pl.lit("0")).otherwise("label")
    labels = svmlight.kept.with_columns(label=label).collect()
    if "qid" in labels.columns:
        return labels
    group_path = next((path + suffix for suffix in _GROUP_SUFFIXES if matching(path + suffix)), None)
    if group_path is None:
        raise InputError(
            f"{svmlight.name}: its lines have no qid, and neither {svmlight.name}.query nor {svmlight.name}.group "
            "says how many lines each query has. Add one of those files, with a number on each line."
        )
    with read_ahead(Input(group_path, header=False)) as groups:
        sizes = _query_sizes(groups.source)
        if sizes.sum() != len(labels):
            raise InputError(
                f"{groups.source.name}: its queries add up to {counted(int(sizes.sum()), 'line')}, but "
                f"{svmlight.name} has {len(labels):,}. Write both files from the same rows."
            )
    return labels.with_columns(qid=np.repeat(np.arange(1, len(sizes) + 1), sizes))


def with_predictions(svmlight: RawTable, labels: pl.DataFrame, predictions: RawTable) -> RawTable:
    """Return the `labelled_queries` of an SVMlight file, with a prediction as each one's score."""
    if predictions.standard == "svmlight":
        raise InputError(
            f"{predictions.name} is an SVMlight file, which holds labels and no predictions. After "
            f"{svmlight.name}, name only files with a prediction on each line."
        )
    scores = _only_column(predictions, "a prediction")
    if len(scores) == len(labels) + 1:  # pandas writes the header 0
        raise InputError(
            f"{predictions.name}: it has one line more than the {len(labels):,} of {svmlight.name}. If its first "
            "line is a header, say so with header = true. Otherwise write one prediction for each line of "
            f"{svmlight.name}."
        )
    if len(scores) != len(labels):
        raise InputError(
            f"{predictions.name} has {counted(len(scores), 'prediction')}, but {svmlight.name} has "
            f"{counted(len(labels), 'line')}. Write one prediction for each line, in the same order."
        )

    def place(row: int) -> str:
        return f"{predictions.place(scores[ORIGIN][row])} ({svmlight.place(labels[ORIGIN][row])})"

    rows = labels.select("qid", "label", prediction=scores["number"])
    return RawTable.of_frame(predictions.name, rows, place)


def _query_sizes(groups: RawTable) -> Ints:
    lines = _only_column(groups, "the size of a query")
    sizes = lines["number"].cast(pl.Float64, strict=False)  # NumPy's savetxt writes 2.0e+01
    is_bad = ~(sizes.is_finite() & (sizes >= 0) & (sizes == sizes.floor())).fill_null(False)
    if is_bad.any():
        origin, text = lines.filter(is_bad).row(0)
        raise InputError(
            f"{groups.place(origin)}: '{text}' is not a number of lines. Give each query's size."
        )
    return sizes.cast(pl.Int64).to_numpy()


def _only_column(raw: RawTable, meaning: str) -> pl.DataFrame:
    if len(raw.fields) != 1:
        raise InputError(
            f"{raw.name}: it has {len(raw.fields)} columns. Beside an SVMlight file, each line must hold "
            f"{meaning} and nothing else."
        )
    return raw.kept.select(ORIGIN, number=next(iter(raw.fields))).collect()
