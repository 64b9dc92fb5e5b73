"""How often simulated A/B tests name a metric, rightly and wrongly: python -m benchmarks.experiments [REPEATS]."""

import sys

import numpy as np
import polars as pl
from numpy.random import Generator

from benchmarks.harness import print_table
from eval_core.stats.agreement import agreement

PREDICTIVE = ("0", "0")  # the KPI and the metric


def simulated(
    random: Generator, experiments: int, predicts: bool, kpis: int = 2, metrics: int = 12
) -> pl.DataFrame:
    """Return a row per experiment, KPI and metric. If it `predicts`, one metric sees one KPI's true lifts."""
    effect = random.normal(0, 0.03, (kpis, 1, experiments))
    change = random.normal(0, 0.02, (kpis, metrics, experiments))
    change[0, 0] += predicts * effect[0, 0]
    lift = np.broadcast_to(effect + random.normal(0, 0.01, effect.shape), change.shape).ravel()
    kpi, metric, _ = np.indices(change.shape).reshape(3, -1).astype(str)
    offline = {"kpi": kpi, "metric": metric, "difference": change.ravel(), "change": change.ravel()}
    return pl.DataFrame(offline | {"lift": lift, "ci_low": lift - 0.0196, "ci_high": lift + 0.0196})


def named(rows: pl.DataFrame) -> list[tuple[str, str]]:
    return agreement(rows).filter("is_predictive")["kpi", "metric"].rows()


def rates(experiments: int, repeats: int) -> list[str]:
    random = np.random.default_rng(experiments)
    rightly = sum(PREDICTIVE in named(simulated(random, experiments, True)) for _ in range(repeats))
    wrongly = sum(bool(named(simulated(random, experiments, False))) for _ in range(repeats))
    return [f"{rightly / repeats:.1%}", f"{wrongly / repeats:.1%}"]


def main(repeats: int = 1_000) -> None:
    rows = ([experiments, *rates(experiments, repeats)] for experiments in (5, 20, 40, 80))
    print_table(["Experiments", "The metric that predicts is named", "Where none does, one is named"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
