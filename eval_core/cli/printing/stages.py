"""What `stages` prints."""

from eval_core.cli.output import number, print_table, say
from eval_core.results.stages import Stages
from eval_core.warehouse.runs import Run


def print_stages(stages: Stages, run: Run) -> None:
    say(stages.headline, "bold")
    say()
    rows = ([source, *map(number, shares)] for source, *shares in stages.table.rows())
    print_table(["source", "recall", "unique recall", "ceiling", "ceiling without it"], rows)
    provisional = "" if run.facts["complete"] else " (provisional)"
    say(f"\nOn {run.date}{provisional}, {stages.scope}", "dim")
