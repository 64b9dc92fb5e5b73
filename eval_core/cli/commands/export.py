"""The command `nightrank export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from eval_core.cli.shared_options import CONFIG, Config, Date


class What(StrEnum):
    """What can be exported."""

    history = "history"
    truth = "truth"
    requests = "requests"
    candidates = "candidates"


def export(
    what: Annotated[
        What,
        typer.Argument(metavar="WHAT", help="What to write.", show_default=False),
    ],
    out: Annotated[Path, typer.Argument(metavar="FILE", help="The .parquet or .csv file to write.")],
    date: Date = None,
    sampled: Annotated[
        str | None,
        typer.Option(
            "--candidates",
            "--sampled",
            metavar="KIND:M",
            help="For `candidates`: uniform:M or popular:M, with M sampled items. By default, as configured.",
        ),
    ] = None,
    allow_answers: Annotated[
        bool,
        typer.Option(
            "--allow-answers",
            help='Export `requests` under requests = "all", although later ones reveal earlier answers.',
        ),
    ] = False,
    config: Config = CONFIG,
) -> None:
    """Write training data, the truth, or requests to answer.

    `history` is every event before the date: a model that is trained on it cannot have seen the window. `truth` is
    the window's relevant items. `requests` is what a model may know of each request, for a program of yours to
    answer. `candidates` is each request's relevant items among sampled others, for a model that can score only a
    few.

    \b
    Examples:
      nightrank export history train.parquet --date 2026-03-01
      nightrank export candidates pairs.csv --candidates uniform:100
    """
    from eval_core.cli.output import say
    from eval_core.configuration import read_configuration
    from eval_core.pipeline import progress
    from eval_core.pipeline.inspecting import exports
    from eval_core.ranking.candidates import Sampling
    from eval_core.readers.tables.layouts import ID_COLUMNS

    configuration = read_configuration(config)
    sampling = Sampling.parse(sampled or exports.default_sampling(configuration))
    with progress.shown():
        if what is What.history:
            done = exports.export_history(configuration, out, date)
            told = f"events before {done.date}. For a model trained on them, set trained_until = {done.date}."
        elif what is What.truth:
            done = exports.export_truth(configuration, out, date)
            told = f"relevant items for {done.date}. Keep them away from training."
        elif what is What.requests:
            done = exports.export_requests(configuration, out, date, allow_answers=allow_answers)
            key = ID_COLUMNS[configuration.task.keys[0]]
            told = f"requests for {done.date}. Answer with a table of {key}, item_id, and rank or score."
        else:
            done = exports.export_candidates(configuration, out, date, sampling)
            told = f'pairs for {done.date}. Add a score to each, and declare that model with candidates = "{sampling}".'
    say(f"{out} has {done.rows:,} {told}")
    if done.caution:
        say(done.caution, "yellow", stderr=True)
