"""Time nightrank beside other evaluators on top-100 lists, and check that their values agree."""

import argparse
import math
import sys
from dataclasses import dataclass
from functools import cache

import eval_core
from benchmarks.harness import SLOW_SECONDS, Measurement, measure, print_table
from benchmarks.peers.workload import ITEMS, Layout, list_files

NOTES = """\
NDCG, MAP, MRR, precision and recall at 10 and 100. Best of a few warm calls; the slow libraries get one.
Frames are loaded off the clock: in the library each tool prefers, or in pandas for that row.
Whatever else a tool needs first (dictionaries, arrays, ranks from scores) is on the clock.
nightrank_top_k is given a matrix of item ids, and a Split that was prepared off the clock.
ranx_arrays is ranx given sorted arrays, which polars builds here, in place of its Qrels and Run.
Peak memory is the whole process's, with its input. Ratio is the tool's time over nightrank's.
"""
CUTOFFS = (10, 100)
TOLERANCE = 1e-9
PARQUET_GB = 2.0
SAMPLED_COST = 3.0
WARM_UP_USERS = 200

ENVIRONMENTS = {
    "rectools": "rectools",
    "ranx_arrays": "ranx",
    "pytrec_eval": "pytrec_eval",
    "replay": "replay",
    "ranx": "ranx",
    "lenskit": "lenskit",
    "duckdb": None,
}
# The slower libraries run on fewer rows, unless they are asked for by name.
FASTEST = ("rectools", "ranx_arrays")


@dataclass(frozen=True)
class Row:
    users: int
    layout: Layout
    peers: tuple[str, ...]
    speed_up: float  # the target, over the fastest peer
    frames: str | None = None  # a frame library or "paths"; None lets each tool choose
    repeats: int = 7
    tool: str = "nightrank"

    def chosen(self, names: list[str] | None) -> list[str]:
        """Its own peers, or those among `names` that take its input."""
        if names is None:
            return list(self.peers)
        return [name for name in names if (name == "duckdb") == (self.frames == "paths")]


ROWS = {
    "ranks": Row(100_000, "ranks", (*FASTEST, "pytrec_eval", "replay", "ranx"), 20),
    "top-k": Row(100_000, "ranks", ("rectools",), 40, tool="nightrank_top_k"),
    "strings": Row(100_000, "strings", (*FASTEST, "pytrec_eval"), 5),
    "shuffled": Row(100_000, "shuffled", (*FASTEST, "pytrec_eval"), 5),
    "pandas": Row(100_000, "ranks", FASTEST, 5, "pandas"),
    "small": Row(1_000, "ranks", (*FASTEST, "pytrec_eval", "replay", "lenskit"), 3, repeats=20),
    **{
        f"parquet-{layout}{suffix}": Row(users, layout, ("duckdb",), 1, "paths", repeats)
        for suffix, users, repeats in (("", 100_000, 3), ("-1m", 1_000_000, 2))
        for layout in ("ranks", "scores", "shuffled")
    },
}
SAMPLED = "sampled"


class Benchmark:
    def __init__(self, scale: float, seed: int) -> None:
        self.scale, self.seed = scale, seed
        self.timings: list[list[object]] = []
        self.targets: list[list[object]] = []
        self.agreed = True

    def compare(self, name: str, peers: list[str] | None) -> None:
        row = ROWS[name]
        ours = self._time(row.tool, row, CUTOFFS)
        self._record(name, row, row.tool, ours)
        ratios = {}
        for peer in row.chosen(peers):
            theirs = self._time(peer, row, CUTOFFS)
            ratios[peer] = theirs.seconds / ours.seconds
            self._record(name, row, peer, theirs, ratios[peer], self._difference(row, ours, theirs))
        # Against the fastest peer; and where that is ranx on bare arrays, against the next one too.
        for peer, ratio in sorted(ratios.items(), key=lambda pair: pair[1]):
            self._judge(name, f"≥ {row.speed_up}× as fast as {peer}", ratio, ratio >= row.speed_up)
            if peer != "ranx_arrays":
                break
        if row.frames == "paths":
            self._judge(name, f"< {PARQUET_GB:g} GB", ours.peak_gb, ours.peak_gb < PARQUET_GB)

    def sample(self) -> None:
        row = ROWS["ranks"]
        full, both = self._time("nightrank", row, [10]), self._time("nightrank", row, [10], ITEMS)
        cost = both.seconds / full.seconds
        self._record(SAMPLED, row, "nightrank, k = 10", full)
        self._record(SAMPLED, row, "with uniform:100", both, cost)
        self._judge(SAMPLED, f"≤ {SAMPLED_COST:g}× the time of full alone", cost, cost <= SAMPLED_COST)

    def _users(self, row: Row) -> int:
        return max(WARM_UP_USERS, round(row.users * self.scale))

    def _time(self, tool: str, row: Row, *options: object) -> Measurement:
        files, warm_up = (list_files(n, row.layout, self.seed) for n in (self._users(row), WARM_UP_USERS))
        arguments = (tool, row.frames, files, warm_up, *options)
        return measure(
            "benchmarks.peers.calls:means",
            *arguments,
            peer=ENVIRONMENTS.get(tool),
            repeats=row.repeats,
            # A first call can take twice as long, for fresh memory, and must not decide a target.
            slow_seconds=math.inf if tool in (*FASTEST, row.tool, "duckdb") else SLOW_SECONDS,
        )

    def _difference(self, row: Row, ours: Measurement, theirs: Measurement) -> str:
        """From the values that were timed, and from a further call where a peer's definitions differ."""
        expected = dict(ours.values)
        if variants := tuple(metric for metric in theirs.values if metric not in expected):
            expected |= _values(self._users(row), row.layout, self.seed, variants)
        differences = [abs(value - expected[metric]) for metric, value in theirs.values.items()]
        self.agreed &= all(difference <= TOLERANCE for difference in differences)
        return f"{max(differences):.0e}"

    def _record(
        self, name: str, row: Row, tool: str, took: Measurement, ratio: float | None = None, gap: str = ""
    ) -> None:
        print(f"{name}: {tool} took {took.seconds:.3f} s", file=sys.stderr)
        self.timings.append([name, f"{self._users(row):,}", tool, took.seconds, took.peak_gb, ratio, gap])

    def _judge(self, name: str, target: str, measured: float, met: bool) -> None:
        self.targets.append([name, target, measured, "met" if met else "missed"])


@cache
def _values(users: int, layout: Layout, seed: int, metrics: tuple[str, ...]) -> dict[str, float]:
    result = eval_core.evaluate(*list_files(users, layout, seed), metrics=list(metrics))
    return {metric: result[metric] for metric in metrics}


def main() -> None:
    names = [*ROWS, SAMPLED]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=names, default=names)
    parser.add_argument(
        "--peers", nargs="*", choices=ENVIRONMENTS, help="default: each row's own; no names: none"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every number of users")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    benchmark = Benchmark(options.scale, options.seed)
    for name in options.rows:
        if name == SAMPLED:
            benchmark.sample()
        else:
            benchmark.compare(name, options.peers)
    print(NOTES)
    print_table(
        ["Row", "Users", "Tool", "Seconds", "Peak GB", "Ratio", "Largest difference"], benchmark.timings
    )
    print_table(["Row", "Target", "Measured", "Result"], benchmark.targets)
    if not benchmark.agreed:
        sys.exit(f"A peer's values differ from nightrank's by more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
