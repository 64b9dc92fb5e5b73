"""Run each example of docs/libraries.md in its library's own environment, and check that nightrank gives that
library's NDCG. With PyTorch, also run the tests of tensors."""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.harness import ROOT, environment, measure, print_table, time_command

PAGE = ROOT / "docs" / "libraries.md"
TOLERANCE = 1e-9
TOLERANCE_OF_FACTORS = 1e-4  # The libraries multiply them in float32, where two close items may swap.
LEAST_NDCG = 0.05  # Lists with the wrong ids score about 0.01, and would agree on that.
# By the heading of its example: a library's package, and its file in peers/requirements.
LIBRARIES = {
    "implicit": ("implicit", "implicit_with_nightrank"),
    "LensKit": ("lenskit", "lenskit_with_nightrank"),
    "RecTools": ("rectools", "rectools"),
    "RecBole": ("recbole", "recbole"),
    "PyTorch": ("torch", "torch_with_nightrank"),
}
OFFLINE = {"WANDB_MODE": "disabled", "DO_NOT_TRACK": "1"}
USERS = 1000
ITEMS = 600
AISLE = 30  # items
HELD_OUT = 0.25  # of each user's events


class Agreement(NamedTuple):
    library: str
    handed_over: str
    metric: str
    theirs: float
    ours: float

    @property
    def difference(self) -> float:
        return abs(self.theirs - self.ours)

    @property
    def holds(self) -> bool:
        return self.difference <= (TOLERANCE_OF_FACTORS if self.handed_over == "factors" else TOLERANCE)


def write_data(folder: Path, seed: int = 0) -> None:
    """Write log.csv, train.csv and test.csv. Each user walks round one aisle, and meets no item twice."""
    rng = np.random.default_rng(seed)
    # Many ids are also row numbers, so that a missed look-up raises no error.
    aisles = rng.choice(np.arange(1, 3 * ITEMS), (ITEMS // AISLE, AISLE), replace=False)
    walks = []
    for user in rng.choice(100 * USERS, USERS, replace=False):
        aisle = rng.choice(aisles)
        steps = rng.integers(8, 16)
        places = (rng.integers(AISLE) + rng.integers(1, 3, steps).cumsum()) % AISLE
        times = 1_770_000_000 + rng.integers(1, 86_400, steps).cumsum()
        walks.append(pl.DataFrame({"user_id": f"u{user}", "item_id": aisle[places], "time": times}))
    log = pl.concat(walks).sort("time", "user_id")
    is_held_out = (pl.col("time").rank(descending=True) <= HELD_OUT * pl.len()).over("user_id")
    log.write_csv(folder / "log.csv")
    log.filter(~is_held_out).write_csv(folder / "train.csv")
    log.filter(is_held_out).write_csv(folder / "test.csv")


def blocks(heading: str, language: str) -> list[str]:
    """The code in one section of the page."""
    [section] = re.findall(rf"(?ms)^## {heading}\n(.*?)^## ", PAGE.read_text(encoding="utf-8"))
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", section)


def run_example(heading: str, folder: Path) -> list[Agreement]:
    package, peer = LIBRARIES[heading]
    [code] = blocks(heading, "python")
    found = measure(
        "benchmarks.peers.examples:run", code, folder, package, peer=peer, variables=OFFLINE, repeats=1
    ).values
    results = found["results"] + [score_files(command, folder) for command in blocks(heading, "sh")]
    if not results:
        sys.exit(f"The example for {heading} gives nightrank nothing to score.")
    library = f"{heading} {found['version']}"
    return [Agreement(library, form, metric, found["library_ndcg"], value) for form, metric, value in results]


def score_files(command: str, folder: Path) -> list[object]:
    arguments = shlex.split(command)[1:]
    printed = time_command([sys.executable, "-m", "eval_core", *arguments, "--json"], cwd=folder).values
    [row] = json.loads(printed)
    return ["file", row["metric"], row["value"]]


def tensor_tests_pass() -> bool:
    _, peer = LIBRARIES["PyTorch"]
    pytest = [environment(peer), "-m", "pytest", "--quiet", "--noconftest", "tests/readers/test_tensors.py"]
    return subprocess.run(pytest, cwd=ROOT).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    agreements = []
    for heading in options.libraries:
        with tempfile.TemporaryDirectory() as folder:
            write_data(Path(folder), options.seed)
            agreements += run_example(heading, Path(folder))
    rows = [
        [
            row.library,
            row.handed_over,
            f"`{row.metric}`",
            f"{row.theirs:.6f}",
            f"{row.ours:.6f}",
            f"{row.difference:.0e}",
        ]
        for row in agreements
    ]
    print_table(["Library", "Handed over as", "Metric", "Its NDCG", "nightrank's", "Difference"], rows)
    if not all(row.holds for row in agreements):
        sys.exit("Some values differ.")
    if not all(row.ours >= LEAST_NDCG for row in agreements):
        sys.exit(f"Some models score under {LEAST_NDCG}, so their agreement shows little.")
    if "PyTorch" in options.libraries and not tensor_tests_pass():
        sys.exit("The tests of tensors fail with PyTorch.")


if __name__ == "__main__":
    main()
