"""Some ranking metrics' formulas: from grades to gains, and from a request's sums to its values."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints
from eval_core.common.loops import loop
from eval_core.errors import InputError
from eval_core.metrics.credit import Shapes
from eval_core.metrics.kinds import RankingMetric, Sums
from eval_core.metrics.terms import Gains, Terms
from eval_core.ranking.batch import Catalogue
from eval_core.ranking.pairs import Sets

# Sums need some headroom below 2^1024, and the interval of a plain sum squares it.
_MAX_GAIN, _MAX_SQUARED_GAIN = 2.0**1000, 2.0**480


class Formulas:
    """The metrics, with the gains of one batch's relevant pairs."""

    def __init__(
        self, metrics: Sequence[RankingMetric], item: Ints, grade: Floats, catalogue: Catalogue | None
    ) -> None:
        gains, kind_of_metric = _gains(metrics, item, grade, catalogue)
        products = [(metric.credit(), kind) for metric, kind in zip(metrics, kind_of_metric, strict=True)]
        distinct = list(dict.fromkeys(products))
        kinds = np.array([kind for _, kind in distinct], dtype=np.uint32)
        self.terms = Terms([credit for credit, _ in distinct], Gains(gains, kinds))
        self._earned = [f"earned {term}" for term in range(len(distinct))]
        self._formulas = []
        for number, (metric, product) in enumerate(zip(metrics, products, strict=True)):
            term = distinct.index(product)
            of_term = {name: pl.col(f"{name} {term}") for name in ("earned", "ideal", "gain", "best_gain")}
            sums = Sums(**of_term, relevant=pl.col("relevant"), others=pl.col("others"))
            self._formulas.append(metric.value(sums).cast(pl.Float64).alias(f"value {number}"))

    def fixed_columns(self, ideal: Sets) -> list[pl.Series]:
        """Return the sums that no ranking changes, as far as a formula uses them."""
        places = np.arange(ideal.counts.max(initial=0))
        used = {name for formula in self._formulas for name in formula.meta.root_names()}
        columns = [pl.Series("relevant", ideal.counts)]
        for term, credit in enumerate(self.terms.credits):
            for name in ("ideal", "gain", "best_gain"):
                if f"{name} {term}" not in used:
                    continue
                weights = np.ones(1 if name == "best_gain" else len(places))
                if name == "ideal":
                    weights = np.trim_zeros(credit.expected(Shapes.untied(places, places, places + 1)), "b")
                gains = self.terms.gains
                sums = _weighted_gains(ideal, gains.by_pair[gains.of_term[term]], weights.astype(float))
                columns.append(pl.Series(f"{name} {term}", sums))
        return columns

    def values(self, earned: Floats, fixed: Sequence[pl.Series], others: Ints) -> list[Floats]:
        """Return each metric's values, given a row of sums for each term."""
        rows = pl.DataFrame([*map(pl.Series, self._earned, earned), *fixed, pl.Series("others", others)])
        values = rows.with_columns_seq(self._formulas).get_columns()[-len(self._formulas) :]
        return [column.to_numpy() for column in values]


@loop
def _weighted_gains(ideal: Sets, gains: Floats, weights: Floats) -> Floats:
    """Return each request's sum of gains, each times the weight of its place in the ideal order."""
    sums = np.zeros(len(ideal.starts) - 1)
    for request in range(len(sums)):
        first = ideal.starts[request]
        total = 0.0
        for place in range(min(len(weights), ideal.starts[request + 1] - first)):
            total += gains[ideal.item[np.uint64(first + place)]] * weights[place]
        sums[request] = total
    return sums


def _gains(
    metrics: Sequence[RankingMetric], item: Ints, grade: Floats, catalogue: Catalogue | None
) -> tuple[Floats, list[int]]:
    """Return a row per distinct formula of gain with a column per pair, and each metric's row."""
    formulas: list[pl.Expr] = []
    kinds = []
    for metric in metrics:
        formula = metric.item_gain()
        kinds.append(
            next((kind for kind, other in enumerate(formulas) if formula.meta.eq(other)), len(formulas))
        )
        if kinds[-1] == len(formulas):
            formulas.append(formula)

    weights = {name: catalogue.weights(name, item) for name in metrics[0].attributes if catalogue}
    pairs = pl.DataFrame({"grade": grade, **weights})
    pairs = pairs.with_columns_seq(
        formula.cast(pl.Float64).alias(f"gain {kind}") for kind, formula in enumerate(formulas)
    )
    gains = [pairs[f"gain {kind}"].to_numpy() for kind in range(len(formulas))]
    highest = [gain.max(initial=0) for gain in gains]
    for metric, kind in zip(metrics, kinds, strict=True):
        if not highest[kind] <= (_MAX_GAIN if metric.is_share else _MAX_SQUARED_GAIN):
            raise InputError(
                f"{metric} cannot be computed: with a grade of {grade[gains[kind].argmax()]:g}, a gain such as "
                "2^grade overflows. Use the linear gain, or turn counts into a few grades with `thresholds` under "
                "[relevance]."
            )
    return np.stack(gains), kinds
