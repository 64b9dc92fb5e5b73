"""The numbers that assets/charts.js draws, and each model's colour."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import cycle
from typing import Any

import polars as pl

from eval_core.gate.answer import UNSAMPLED
from eval_core.ranking.baselines import BASELINES
from eval_core.report import findings
from eval_core.report.reading import Results

Chart = dict[str, Any]
_COLOURS = 12  # --model-1 and so on, in assets/page.css
_POINT = ("value", "ci_low", "ci_high")


def colours(results: Results) -> dict[str, str]:
    """A CSS variable by model, in the order of the configuration. Retired models get any that are left."""
    newest_first = results.history["model"].reverse().unique(maintain_order=True)
    retired = [model for model in newest_first if model not in (*results.models, *BASELINES)]
    models = [*results.models, *retired[: max(0, _COLOURS - len(results.models))]]
    variables = cycle(f"--model-{number + 1}" for number in range(_COLOURS))
    return dict(zip(models, variables, strict=False)) | {name: f"--{name}" for name in BASELINES}


def trend(results: Results, shown: Mapping[str, str]) -> Chart | None:
    """A model's line is cut into pieces where the definition changed, and around dates that it missed."""
    dates = results.history.group_by("date").agg(pl.col("definition").first()).sort("date")
    if len(dates) < 2:
        return None
    dates = dates.select("date", place=pl.int_range(pl.len()), era=pl.col("definition").rle_id())
    starts_piece = ((pl.col("place").diff() != 1) | (pl.col("era").diff() != 0)).fill_null(True)
    rows = (
        results.history.filter(pl.col("model").is_in(list(shown)))
        .join(dates, "date")
        .sort("date")
        .with_columns(x=pl.col("date").cast(pl.String), piece=starts_piece.cum_sum().over("model"))
    )
    firsts = dates.filter(pl.col("era").diff() > 0)["place"]
    return {
        "lines": _lines(results, rows, "provisional"),
        "breaks": [dates["date"][place - 1 : place + 1].cast(pl.String).to_list() for place in firsts],
        "has_provisional": rows["provisional"].any(),
        "left_out": results.history["model"].n_unique() - rows["model"].n_unique(),
    }


def by_k(results: Results) -> Chart | None:
    rows = results.ndcg_by_k.sort("k").with_columns(x="k", piece=0)
    return {"lines": _lines(results, rows)} if len(rows) else None


def _lines(results: Results, rows: pl.DataFrame, *extra: str) -> list[Chart]:
    by_model = {model: own for (model,), own in rows.group_by("model", maintain_order=True)}
    return [
        {
            "model": model,
            "pieces": [
                piece.select("x", pl.col(_POINT).round_sig_figs(6), *extra).to_dict(as_series=False)
                for piece in by_model[model].partition_by("piece")
            ],
        }
        for model in dict.fromkeys([*results.standings, *by_model])
        if model in by_model
    ]


def sampled(results: Results) -> list[Chart]:
    """A chart for each kind of candidates. A list's sampled value comes with its range."""
    found = list(findings.reversals(results.comparisons, results.metric))
    rows = results.metrics.filter(~pl.col("candidates").is_in(UNSAMPLED), metric=results.metric)
    charts = []
    for (candidates,), own in rows.group_by("candidates", maintain_order=True):
        flips = [reversal for reversal in found if reversal.candidates == candidates]
        by_model = {row["model"]: row for row in own.rows(named=True)}
        models = [
            {
                "model": model,
                "full": results.values.get(model),
                "sampled": row["value"],
                "range": [row["worst"], row["best"]] if _is_list(results, model) else None,
                "reversed": any(model in (flip.better, flip.worse) for flip in flips),
            }
            for model in (*results.standings, *results.sampled_only)
            if (row := by_model.get(model))
        ]
        charts.append({"candidates": candidates, "models": models, "reversals": list(map(asdict, flips))})
    return charts


def _is_list(results: Results, model: str) -> bool:
    return model in results.models and results.models[model]["kind"] == "lists"
