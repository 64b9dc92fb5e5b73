"""Where one model gains on another: segments, items, the overlap of their lists, and users to look at."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import polars as pl

from eval_core.metrics.segments import ALL, NEW, OTHER, REPEAT

_EXAMPLE_USERS = 3


@dataclass(frozen=True)
class Diff:
    """Every `difference` is `model`'s value less `versus`'s."""

    model: str
    versus: str
    metric: str
    segments: (
        pl.DataFrame
    )  # "all" first: segment, value, versus_value, difference, ci_low, ci_high, winner, users
    items: pl.DataFrame  # largest gain first: item_id, title, relevant, hits, versus_hits, difference
    users: pl.DataFrame  # those on whom each model gains most: user_id, value, versus_value, difference
    overlap: dict[str, float] | None  # `shared` and `rbo`
    counts: dict[str | None, dict[str, int]]  # by model, and under None for both

    @classmethod
    def of(
        cls,
        model: str,
        versus: str,
        metric: str,
        table: Callable[[str], pl.DataFrame],
        values: pl.LazyFrame | None,
    ) -> Self:
        """`table` gives a run's tables by name, and `values` has its rows per user if they are kept."""
        is_whole = pl.col("candidates").is_in(["full", "shown"])
        means = table("metrics").filter(is_whole, metric=metric)
        both = pl.concat(
            [table("comparisons").with_columns(segment=pl.lit(ALL)), table("segment_comparisons")],
            how="diagonal_relaxed",
        )
        both = both.filter(is_whole, metric=metric)
        turned = both.filter(model=versus, versus=model).with_columns(
            difference=-pl.col("difference"), ci_low=-pl.col("ci_high"), ci_high=-pl.col("ci_low")
        )
        gaps = pl.concat([both.filter(model=model, versus=versus), turned])[
            "segment", "difference", "ci_low", "ci_high", "winner", "users"
        ]
        segments = _side_by_side(means, model, versus, "segment", "value").join(
            gaps, "segment", maintain_order="left"
        )

        rows = table("item_metrics")
        items = (
            rows.filter(model=model)["item_id", "title", "relevant"]
            .join(_side_by_side(rows, model, versus, "item_id", "hits", "contribution"), "item_id")
            .with_columns(difference=pl.col("contribution") - pl.col("versus_contribution"))
            .drop("contribution", "versus_contribution")
            .sort("difference", "item_id", descending=[True, False])
        )
        pair = [model, versus]
        overlap = table("list_overlaps").filter(
            pl.col("model").is_in(pair), pl.col("versus").is_in(pair), pl.col("model") != pl.col("versus")
        )
        quality = table("data_quality")
        counts = {
            name: dict(quality.filter(pl.col("model").eq_missing(name))["name", "count"].rows())
            for name in (None, *pair)
        }
        users = (
            pl.DataFrame()
            if values is None
            else _examples(
                values.filter(is_whole, pl.col("model").is_in(pair), segment=ALL), model, versus, metric
            )
        )
        return cls(
            model,
            versus,
            metric,
            segments,
            items,
            users,
            overlap["shared", "rbo"].row(0, named=True) if len(overlap) else None,
            counts,
        )

    @property
    def findings(self) -> list[str]:
        """What a reader should know first, as sentences."""
        rows = {row["segment"]: row for row in self.segments.rows(named=True)}
        whole, shared = rows[ALL], self.counts[None]
        leader, other = (self.model, self.versus) if whole["difference"] >= 0 else (self.versus, self.model)
        high, low = sorted((whole["value"], whole["versus_value"]), reverse=True)
        verb = "is clearly ahead of" if whole["winner"] else "is not clearly different from"
        sentences = [f"{leader} {verb} {other} on {self.metric}: {high:.4f} to {low:.4f}."]
        if REPEAT in rows and NEW in rows and rows[REPEAT]["difference"] * rows[NEW]["difference"] < 0:
            ahead = [self.model if rows[own]["difference"] > 0 else self.versus for own in (REPEAT, NEW)]
            sentences.append(
                f"{ahead[0]} leads on items that users had before, and {ahead[1]} on items that are new to them."
            )
        if shared.get("new_pairs") and "new_pairs_found" in self.counts[leader]:
            found = [self.counts[name]["new_pairs_found"] for name in (leader, other)]
            sentences.append(
                f"Of {shared['new_pairs']:,} relevant items that are new to their user, "
                f"{leader} finds {found[0]:,} and {other} {found[1]:,}."
            )
        gains = self.items.filter(pl.col("item_id") != OTHER).with_columns(
            pl.col("difference") * (1 if leader == self.model else -1)
        )
        for best in gains.filter(pl.col("difference") > 0).top_k(1, by="difference").rows(named=True):
            name = f"{best['title']} ({best['item_id']})" if best["title"] else best["item_id"]
            sentences.append(
                f"{leader} gains most on the item {name}: {best['difference']:.4f} of a gap of {high - low:.4f}."
            )
        if self.overlap:
            sentences.append(
                f"Their top lists share {self.overlap['shared']:.0%} of their items "
                f"(rank-biased overlap {self.overlap['rbo']:.2f})."
            )
        return sentences

    def __repr__(self) -> str:
        return "\n".join(self.findings)


def _side_by_side(rows: pl.DataFrame, model: str, versus: str, key: str, *columns: str) -> pl.DataFrame:
    other = rows.filter(model=versus).select(key, pl.col(columns).name.prefix("versus_"))
    return rows.filter(model=model).select(key, *columns).join(other, key, maintain_order="left")


def _examples(values: pl.LazyFrame, model: str, versus: str, metric: str) -> pl.DataFrame:
    means = (
        values.group_by("model", "user_id")
        .agg(value=pl.nth(values.collect_schema().names().index(metric)).mean())
        .collect()
    )
    users = _side_by_side(means, model, versus, "user_id", "value").with_columns(
        difference=pl.col("value") - pl.col("versus_value")
    )
    users = users.sort("difference", "user_id", descending=[True, False])
    return pl.concat(
        [
            users.filter(pl.col("difference") > 0).head(_EXAMPLE_USERS),
            users.filter(pl.col("difference") < 0).tail(_EXAMPLE_USERS),
        ]
    )
