"""Check that the metric names in docs/other-tools.md reproduce other tools' numbers, and show where the
tools part ways on odd input."""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import polars as pl

from benchmarks.harness import measure, print_table
from benchmarks.peers import Reported
from benchmarks.peers.awkward import CUTOFF, ODD_CASES, Case, awkward_case, dense_case, largest_difference
from eval_core import InputError, evaluate

TOLERANCE = 1e-9
TOOLS = ("pytrec_eval", "ranx", "sklearn", "rectools", "replay", "lenskit", "spark")


def comparable_case(tool: str, seed: int) -> Case:
    """As awkward as the tool allows: what is taken out here is listed as a difference in the docs."""
    if tool == "sklearn":
        return dense_case(seed)
    recs, truth = awkward_case(seed)
    if tool not in ("pytrec_eval", "ranx"):
        truth = truth.filter(pl.col("grade") > 0)
    if tool == "lenskit":
        recs = recs.filter(pl.len().over("user_id") >= CUTOFF)
        truth = truth.join(recs, "user_id", "semi")
        recs = recs.join(truth, "user_id", "semi")
    return Case(recs, truth)


def run_tool(tool: str, cases: dict[str, Case]) -> dict[str, list[Reported] | str]:
    with tempfile.TemporaryDirectory() as folder:
        files = {name: _write(case, Path(folder) / name) for name, case in cases.items()}
        peer = None if tool == "sklearn" else tool
        found = measure("benchmarks.peers.calls:per_user", tool, files, CUTOFF, peer=peer, repeats=1).values
    return {
        name: outcome if isinstance(outcome, str) else [Reported(*fields) for fields in outcome]
        for name, outcome in found.items()
    }


def contrast(case: Case, outcome: list[Reported] | str) -> str:
    """The first of a tool's means that is not nightrank's, beside nightrank's."""
    if isinstance(outcome, str):
        return outcome
    try:
        ours = evaluate(*case, metrics=sorted({reported.metric for reported in outcome}))
    except InputError:
        return "nightrank refuses"
    for call, metric, values in outcome:
        theirs = fmean(values.values())
        if not abs(theirs - ours[metric]) <= TOLERANCE:
            return f"{call} is {theirs:.3f}, not {ours[metric]:.3f}"
    return "same"


def _write(case: Case, folder: Path) -> list[Path]:
    folder.mkdir()
    paths = [folder / "recs.parquet", folder / "truth.parquet"]
    for frame, path in zip(case, paths, strict=True):
        frame.write_parquet(path)
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    agreements, contrasts = [], []
    for tool in options.tools:
        case = comparable_case(tool, options.seed)
        odd_cases = {} if tool == "sklearn" else ODD_CASES  # a dense matrix cannot hold most of them
        outcomes = run_tool(tool, {"comparable": case, **odd_cases})
        if isinstance(outcomes["comparable"], str):
            sys.exit(f"{tool} raised {outcomes['comparable']}.")
        agreements += [(tool, found, largest_difference(case, found)) for found in outcomes["comparable"]]
        contrasts += [[tool, name, contrast(odd, outcomes[name])] for name, odd in odd_cases.items()]

    rows = [[tool, found.call, found.metric, f"{gap:.0e}"] for tool, found, gap in agreements]
    print_table(["Tool", f"Its call, k = {CUTOFF}", "nightrank", "Largest difference"], rows)
    print_table(["Tool", "Odd input", "Its mean, against nightrank's"], contrasts)
    if not all(gap <= TOLERANCE for _, _, gap in agreements):
        sys.exit(f"Some values differ by more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
