"""How much two sets of top-k lists have in common."""

import numpy as np
import polars as pl

PERSISTENCE = 0.9


def overlap(one: pl.DataFrame, other: pl.DataFrame, p: float = PERSISTENCE) -> pl.DataFrame:
    """Return `shared` and `rbo` for each `key` that has a list in both. A row is a `key`, `item` and `position`.

    `shared` is the share of the longer list that the other holds too. `rbo` is extrapolated rank-biased overlap
    (Webber, Moffat and Zobel, 2010), in which agreement at the top counts most.

    >>> one = pl.DataFrame({"key": 0, "item": list("abcde"), "position": range(1, 6)})
    >>> overlap(one, one.with_columns(item=pl.Series(list("bafcg")))).select(pl.col("shared", "rbo").round(6)).row(0)
    (0.6, 0.592335)
    """
    later = pl.max_horizontal("position", "position_right")
    ends, other_ends = (lists.group_by("key").agg(pl.col("position").max()) for lists in (one, other))
    lengths = ends.join(other_ends, "key").select("key", k=later).with_row_index("row")
    common = one.join(other, ["key", "item"]).select("key", depth=later).join(lengths, "key")
    row, depth, k = (common[name].to_numpy().astype(np.int64) for name in ("row", "depth", "k"))
    depths = np.arange(1, k.max(initial=0) + 1)
    running = np.concatenate([[0], np.cumsum(p**depths / depths)])
    # A common item counts at every depth from the one at which both lists hold it.
    worth = p**k / k + (1 - p) / p * (running[k] - running[depth - 1])
    sums = {"shared": 1 / k, "rbo": worth}
    return lengths.select(
        "key", **{name: np.bincount(row, terms, len(lengths)).astype(float) for name, terms in sums.items()}
    )
