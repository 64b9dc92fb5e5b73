"""How often the reward estimate covers a known truth: python -m benchmarks.exposure [REPEATS]."""

import sys

import polars as pl

from benchmarks.harness import print_table
from eval_core import compare, estimate_reward
from eval_core.simulation.biased_log import biased_log


def repeat(randomised: float, seed: int) -> list[dict[str, object]]:
    log = biased_log(randomised, seed=seed)
    clicks = log.impressions.filter(pl.col("reward") > 0).select("user_id", "item_id")
    logged = compare(log.lists, clicks, ["ndcg@10"])
    rows: list[dict[str, object]] = []
    for model, lists in log.lists.items():
        estimate, truth = estimate_reward(lists, log.impressions), log.true_reward[model]
        rows.append(
            {
                "random traffic": f"{randomised:.0%}",
                "model": model,
                "logged ndcg@10": logged[model]["ndcg@10"],
                "truth": truth,
                "value": estimate.value,
                "low": estimate.low,
                "high": estimate.high,
                "support": estimate.support,
                "has a value": estimate.value is not None,
                "covers the truth": estimate.low <= truth <= estimate.high,
            }
        )
    return rows


def main(repeats: int = 200) -> None:
    rows = [row for randomised in (0.2, 0.0) for seed in range(repeats) for row in repeat(randomised, seed)]
    means = pl.DataFrame(rows).group_by("random traffic", "model", maintain_order=True).mean()
    print(f"Means over {repeats} simulated logs of 20,000 users\n")
    print_table(means.columns, means.rows())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
