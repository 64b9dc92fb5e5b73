"""Where one model gains on another: segments, items, the overlap of their lists, and users to look at."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from eval_core.metrics.segments import ALL, NEW, OTHER, REPEAT

Row = Mapping[str, Any]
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
        segments = {row["segment"]: row for row in self.segments.rows(named=True)}
        items = self.items.filter(pl.col("item_id") != OTHER).rows(named=True)
        return describe_gap(self.model, self.versus, self.metric, segments, items, self.overlap, self.counts)

    def __repr__(self) -> str:
        return "\n".join(self.findings)


def describe_gap(
    model: str,
    versus: str,
    metric: str,
    segments: Mapping[str, Row],
    items: Sequence[Row],
    overlap: Row | None,
    counts: Mapping[str | None, Mapping[str, int]],
) -> list[str]:
    """Return a `Diff`'s findings from its rows. The first is the gap, and the last any overlap of the lists."""
    whole = segments[ALL]
    sign = 1 if whole["difference"] >= 0 else -1
    leader, other = (model, versus)[::sign]
    high, low = (whole["value"], whole["versus_value"])[::sign]
    verb = "is clearly ahead of" if whole["winner"] else "is not clearly different from"
    sentences = [f"{leader} {verb} {other} on {metric}: {high:.4f} to {low:.4f}."]
    parts = [segments[name] for name in (REPEAT, NEW) if name in segments]
    if len(parts) == 2 and parts[0]["difference"] * parts[1]["difference"] < 0:
        on_repeat, on_new = (model if part["difference"] > 0 else versus for part in parts)
        doubt = "" if all(part["winner"] for part in parts) else " That may be noise."
        sentences.append(
            f"{on_repeat} leads on items that users had before, and {on_new} on items that are new to them.{doubt}"
        )
    found = [counts[name].get("new_pairs_found") for name in (leader, other)]
    if (new := counts[None].get("new_pairs")) and None not in found:
        sentences.append(
            f"Of {new:,} relevant items that are new to their user, "
            f"{leader} finds {found[0]:,} and {other} {found[1]:,}, luck in ties aside."
        )
    best = max(items, key=lambda item: sign * item["difference"], default=None)
    if best and (gain := sign * best["difference"]) > 0:
        sentences.append(
            f"{leader} gains most on the item {item_label(best)}: {gain:.4f} of a gap of {high - low:.4f}."
        )
    if overlap:
        sentences.append(
            f"Their top lists share {overlap['shared']:.0%} of their items "
            f"(rank-biased overlap {overlap['rbo']:.2f})."
        )
    return sentences


def item_label(row: Row) -> str:
    """Return an item's title and id, or its id alone."""
    return f"{row['title']} ({row['item_id']})" if row["title"] else str(row["item_id"])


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
