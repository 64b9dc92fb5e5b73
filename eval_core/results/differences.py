"""Where one model gains on another: segments, items, the overlap of their lists, and users to look at."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from eval_core.common.figures import figure
from eval_core.metrics.segments import ALL, NEW, OTHER, REPEAT
from eval_core.results import Row
from eval_core.results.gaps import Gap, both_ways
from eval_core.results.view import IS_UNSAMPLED, Results, from_both_sides

Counts = Mapping[str | None, Mapping[str, int]]  # by model, and under None for all
_EXAMPLE_USERS = 3


@dataclass(frozen=True)
class Diff:
    """Two models side by side. Every `difference` is the value of `model` less that of `versus`.

    Attributes:
        model, versus: The names of the two models.
        metric: The metric on which they are compared.
        segments: A row per `segment`, "all" first, with `value`, `versus_value`, `difference`, `ci_low`, `ci_high`,
            `winner` and `users`.
        items: A row per `item_id`, largest gain first, with `title`, `relevant`, `hits`, `versus_hits` and
            `difference`.
        users: The users on whom each model gains most: `user_id`, `value`, `versus_value` and `difference`.
        overlap: How alike the two models' top lists are: the `shared` part, and the rank-biased overlap `rbo`.
        counts: The counts of `data_quality` by model, and under None those that both models share.
        reward: The `Gap` in estimated reward from the side of the model that clearly earns more, if one does.
    """

    model: str
    versus: str
    metric: str
    segments: pl.DataFrame
    items: pl.DataFrame
    users: pl.DataFrame
    overlap: dict[str, float] | None
    counts: dict[str | None, dict[str, int]]
    reward: Gap | None = None

    @classmethod
    def of(cls, results: Results, model: str, versus: str, per_user: pl.LazyFrame | None) -> Self:
        """Compare them on the main metric. `per_user` has the run's values per request, if they are kept."""
        overlap = list_overlaps(results).get(frozenset((model, versus)))
        rewards = both_ways(results.reward_gaps) if results.reward_counts else []
        of_the_pair = (gap for gap in rewards if {gap.model, gap.versus} == {model, versus})
        return cls(
            model,
            versus,
            results.metric,
            segments=_by_segment(results, model, versus),
            items=_by_item(results.tables.table("item_metrics"), model, versus),
            users=pl.DataFrame() if per_user is None else _examples(per_user, model, versus, results.metric),
            overlap=overlap,
            counts={name: results.counts[name] for name in (None, model, versus)},
            reward=next((gap for gap in of_the_pair if gap.winner == gap.model), None),
        )

    @property
    def findings(self) -> list[str]:
        """What a reader should know first, as sentences."""
        segments = {row["segment"]: row for row in self.segments.rows(named=True)}
        items = self.items.filter(pl.col("item_id") != OTHER).rows(named=True)
        pair = Pair(self.model, self.versus, self.metric, segments)
        sentences = [pair.describe_gap()]
        if self.reward and self.reward.model != segments[ALL]["winner"]:
            sentences.append(
                f"But {self.reward.model} earns more, which outranks a logged metric: {self.reward}."
            )
        sentences += pair.describe_reasons(items, self.counts)
        if self.overlap:
            sentences.append(describe_overlap(self.overlap))
        return sentences

    def __repr__(self) -> str:
        return "\n".join(self.findings)


@dataclass(frozen=True)
class Pair:
    """Words the gap between two models, for `diff` and for the report."""

    model: str
    versus: str
    metric: str
    # `difference` and `winner` of each; "all" also has `value` and `versus_value`
    segments: Mapping[str, Row]

    @property
    def _sign(self) -> int:
        return 1 if self.segments[ALL]["difference"] >= 0 else -1

    @property
    def _leader_first(self) -> tuple[str, str]:
        return (self.model, self.versus) if self._sign > 0 else (self.versus, self.model)

    def describe_gap(self) -> str:
        whole = self.segments[ALL]
        leader, other = self._leader_first
        values = {self.model: whole["value"], self.versus: whole["versus_value"]}
        verb = "is clearly ahead of" if whole["winner"] else "is not clearly different from"
        return f"{leader} {verb} {other} on {self.metric}: {figure(values[leader])} against {figure(values[other])}."

    def describe_reasons(self, items: Sequence[Row], counts: Counts) -> list[str]:
        """Return what lies behind the gap. `items` have `item_id`, `title` and `difference`."""
        return [*self._repeats_and_new_items(), *self._new_items_found(counts), *self._best_item(items)]

    def _repeats_and_new_items(self) -> Iterator[str]:
        parts = [self.segments[name] for name in (REPEAT, NEW) if name in self.segments]
        if len(parts) == 2 and parts[0]["difference"] * parts[1]["difference"] < 0:
            on_repeat, on_new = (self.model if part["difference"] > 0 else self.versus for part in parts)
            doubt = "" if all(part["winner"] for part in parts) else " That may be noise."
            yield (
                f"{on_repeat} leads on items that users had before, "
                f"and {on_new} on items that are new to them.{doubt}"
            )

    def _new_items_found(self, counts: Counts) -> Iterator[str]:
        leader, other = self._leader_first
        new_pairs = counts[None].get("new_pairs")
        found = {model: counts[model].get("new_pairs_found") for model in (leader, other)}
        if new_pairs and None not in found.values():
            yield (
                f"Of {new_pairs:,} relevant items that are new to their user, "
                f"{leader} finds {found[leader]:,} and {other} {found[other]:,}, not counting lucky ties."
            )

    def _best_item(self, items: Sequence[Row]) -> Iterator[str]:
        if not items:
            return
        leader, _ = self._leader_first
        best = max(items, key=lambda item: self._sign * item["difference"])
        gain = self._sign * best["difference"]
        gap = self._sign * (self.segments[ALL]["value"] - self.segments[ALL]["versus_value"])
        if gain > 0:
            yield f"{leader} gains most on the item {item_label(best)}: {gain:.4f}, where the whole gap is {gap:z.4f}."


def list_overlaps(results: Results) -> dict[frozenset[str], dict[str, float]]:
    """Return `shared` and `rbo` for each two models whose top lists were compared."""
    return {
        frozenset((row["model"], row["versus"])): {"shared": row["shared"], "rbo": row["rbo"]}
        for row in results.rows("list_overlaps")
    }


def describe_overlap(overlap: Row) -> str:
    return (
        f"Their top lists share {overlap['shared']:.0%} of their items "
        f"(rank-biased overlap {overlap['rbo']:.2f})."
    )


def item_label(row: Row) -> str:
    """Return an item's title and id, or its id alone."""
    return f"{row['title']} ({row['item_id']})" if row["title"] else str(row["item_id"])


def _by_segment(results: Results, model: str, versus: str) -> pl.DataFrame:
    overall = results.comparisons.with_columns(segment=pl.lit(ALL))
    comparisons = pl.concat([overall, results.tables.table("segment_comparisons")], how="diagonal_relaxed")
    gaps = from_both_sides(results.main(comparisons)).filter(model=model, versus=versus)
    values = _side_by_side(results.main(results.metrics), model, versus, "segment", "value")
    return values.join(
        gaps["segment", "difference", "ci_low", "ci_high", "winner", "users"],
        "segment",
        maintain_order="left",
    )


def _by_item(item_metrics: pl.DataFrame, model: str, versus: str) -> pl.DataFrame:
    return (
        item_metrics.filter(model=model)["item_id", "title", "relevant"]
        .join(_side_by_side(item_metrics, model, versus, "item_id", "hits", "contribution"), "item_id")
        .with_columns(difference=pl.col("contribution") - pl.col("versus_contribution"))
        .drop("contribution", "versus_contribution")
        .sort("difference", "item_id", descending=[True, False])
    )


def _examples(per_user: pl.LazyFrame, model: str, versus: str, metric: str) -> pl.DataFrame:
    """Return the users on whom each of the two gains most."""
    # By position, since a metric's name could be read as a pattern.
    value = pl.nth(per_user.collect_schema().names().index(metric))
    rows = per_user.filter(IS_UNSAMPLED, pl.col("model").is_in([model, versus]))
    means = rows.group_by("model", "user_id").agg(value=value.mean()).collect()
    difference = pl.col("difference")
    users = (
        _side_by_side(means, model, versus, "user_id", "value")
        .with_columns(difference=pl.col("value") - pl.col("versus_value"))
        .sort("difference", "user_id", descending=[True, False])
    )
    return pl.concat(
        [users.filter(difference > 0).head(_EXAMPLE_USERS), users.filter(difference < 0).tail(_EXAMPLE_USERS)]
    )


def _side_by_side(rows: pl.DataFrame, model: str, versus: str, key: str, *columns: str) -> pl.DataFrame:
    """Return a row per `key`, with the columns of `model` and, under a prefix, those of `versus`."""
    of_versus = rows.filter(model=versus).select(key, pl.col(columns).name.prefix("versus_"))
    return rows.filter(model=model).select(key, *columns).join(of_versus, key, maintain_order="left")
