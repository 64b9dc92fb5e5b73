"""What a team's A/B tests say of its offline metrics, as data and in sentences."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import polars as pl

from eval_core.common.plurals import counted
from eval_core.common.sqlfiles import Connection, fetch, statement
from eval_core.results import Row
from eval_core.results.phrases import listed
from eval_core.stats.agreement import IS_DECISIVE, USEFUL_AGREEMENT, experiments_needed

NO_ANSWER = "Cannot tell yet: there is no experiment with an earlier run."


@dataclass(frozen=True)
class KpiAgreement:
    """The tests of one KPI that have an earlier run."""

    kpi: str
    tests: pl.DataFrame  # its rows of `experiments`
    metrics: pl.DataFrame  # its rows of `experiment_agreement`, the most convincing first
    needed: int  # the decisive tests that would show a useful metric

    @property
    def decisive(self) -> pl.DataFrame:
        return self.tests.filter(IS_DECISIVE)

    @property
    def headline(self) -> str:
        predictive = self.metrics.filter("is_predictive")
        if predictive.is_empty():
            if len(self.decisive) >= self.needed:
                return f"No metric has predicted {self.kpi} clearly better than a coin."
            return f"Cannot tell yet which metric predicts {self.kpi}."
        best = predictive.row(0, named=True)
        return (
            f"{best['metric']} predicts {self.kpi}: it agreed with {best['agreed']:,} of {best['experiments']:,} "
            f"decisive experiments (95% interval {best['ci_low']:.0%} to {best['ci_high']:.0%})."
        )

    @property
    def details(self) -> list[str]:
        predictive = self.metrics.filter("is_predictive")
        if predictive.is_empty():
            return [self._how_many_would_tell()]
        others = predictive["metric"][1:].to_list()
        details = [f"Also clearly better than a coin: {listed(others, most=None)}."] if others else []
        decisive = len(self.decisive)
        wins = len(self.decisive.filter(pl.col("lift") > 0))
        if max(wins, decisive - wins) / decisive >= predictive["agreed"][0] / predictive["experiments"][0]:
            details.append(
                f"The treatment won {wins:,} of the {decisive:,} decisive experiments, so always guessing "
                "the same side would agree as often."
            )
        return details

    def _how_many_would_tell(self) -> str:
        decisive = len(self.decisive)
        verb = "is" if decisive == 1 else "are"
        have = f"Of {counted(len(self.tests), 'experiment')}, {decisive:,} {verb} decisive (the interval excludes 0)."
        useful = f"a metric that agrees with {USEFUL_AGREEMENT:.0%} of them"
        if decisive >= self.needed:
            return f"{have} That would usually be enough to show {useful}."
        in_all = ""
        if 0 < decisive < len(self.tests):
            in_all = (
                f" At this rate that is {math.ceil(self.needed * len(self.tests) / decisive):,} experiments."
            )
        return f"{have} It takes about {self.needed} decisive ones to show {useful}.{in_all}"


class LackingRuns(NamedTuple):
    heading: str
    rows: Sequence[Row]  # experiment, control, treatment, and the `command` that would give it a run


@dataclass(frozen=True)
class Experiments:
    """The published tables of experiments."""

    tests: pl.DataFrame  # `experiments`, and `is_stale` where a whole later window could have been run
    results: pl.DataFrame  # each test that has a run, with its offline difference on each metric
    agreement: pl.DataFrame

    @classmethod
    def read(cls, connection: Connection) -> Self:
        tests = fetch(connection, statement("report/experiments"))
        if tests.is_empty():
            return cls.without_runs(tests)
        return cls(
            tests,
            fetch(connection, statement("publish/experiment_results")),
            fetch(
                connection, "from experiment_agreement order by kpi, p_value, ci_low desc, tau desc, metric"
            ),
        )

    @classmethod
    def without_runs(cls, tests: pl.DataFrame) -> Self:
        """Return those of a project that has no results yet."""
        return cls(
            tests.with_columns(date=None, is_stale=False),
            pl.DataFrame(),
            pl.DataFrame(schema={"kpi": pl.String}),
        )

    @property
    def by_kpi(self) -> list[KpiAgreement]:
        """The KPIs that have a test with an earlier run."""
        with_run = self.tests.drop_nulls("date")
        needed = experiments_needed(len(self.agreement))
        return [
            KpiAgreement(kpi, with_run.filter(kpi=kpi), metrics, needed)
            for (kpi,), metrics in self.agreement.partition_by("kpi", as_dict=True).items()
        ]

    @property
    def lacking_runs(self) -> list[LackingRuns]:
        """The experiments that no run precedes, and those that only an old one does."""
        kinds = {
            "These experiments are left out. Each needs a run of both its models, on a complete window before its "
            "start and with no suspected leak. If the log and the models reach back that far, use:": (
                pl.col("date").is_null()
            ),
            "These experiments are set against an old run, and their models may have changed since. "
            "For a newer run, use:": (pl.col("is_stale")),
        }
        command = pl.format("nightrank run --date {}", "wanted_date")
        lacking = []
        for heading, is_of_kind in kinds.items():
            rows = self.tests.filter(is_of_kind).select("experiment", "control", "treatment", command=command)
            if len(rows):
                lacking.append(LackingRuns(heading, rows.unique(maintain_order=True).to_dicts()))
        return lacking
