import re
from pathlib import PurePath
from typing import Annotated

import typer

from eval_core.cli.options import Json
from eval_core.errors import InputError


def score(
    truth: Annotated[
        str, typer.Argument(help="Relevance: user, item, and optionally a grade. Or TREC qrels.")
    ],
    recs: Annotated[list[str], typer.Argument(help="Each model's lists, TREC run, or factors as .npz.")],
    metric: Annotated[
        list[str] | None, typer.Option("--metric", "-m", help="Such as ndcg@10. Repeat it for more.")
    ] = None,
    history: Annotated[
        str | None,
        typer.Option(
            "--history", "--seen", metavar="FILE", help="The training rows. Their items count as seen."
        ),
    ] = None,
    keep_seen: Annotated[
        bool, typer.Option("--keep-seen", help="Leave seen items in relevance and lists.")
    ] = False,
    min_rating: Annotated[float | None, typer.Option(help="Lower ratings are not relevant.")] = None,
    catalogue: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The items. By default, those of TRUTH and the history."),
    ] = None,
    baselines: Annotated[bool, typer.Option("--baselines", help="Also score popular and random.")] = False,
    sampled: Annotated[
        list[str] | None, typer.Option(metavar="KIND:M", help="Also score among uniform:100 or popular:100.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME", help="A column's name or position: user, item, rank, score, grade or time."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="For popular:M.")] = 0,
    as_json: Json = False,
) -> None:
    """Files in, metrics out, with no configuration. Several models are compared."""
    from eval_core.api.evaluation import compare
    from eval_core.cli.printing.scores import print_scores, print_scores_as_json
    from eval_core.metrics.names import DEFAULT_METRICS

    try:
        comparison = compare(
            _named(recs, baselines),
            truth,
            metric or DEFAULT_METRICS,
            seen=history,
            keep_seen=keep_seen,
            catalogue=catalogue,
            sampled=sampled or (),
            min_rating=min_rating,
            baselines=baselines,
            columns=dict(map(_role_and_column, column or ())),
            seed=seed,
        )
    except InputError as error:
        raise InputError(_as_options(str(error))) from None
    (print_scores_as_json if as_json else print_scores)(comparison)


def _named(paths: list[str], baselines: bool) -> dict[str, str]:
    """A model is named after its file, with as much of the path as tells the models apart."""
    if len(set(paths)) < len(paths):
        raise InputError("One file is named twice among the models. Name each once.")
    taken = {"popular", "random"} if baselines else set()
    files = [PurePath(path.removesuffix(".gz").removesuffix(".zst")) for path in paths]
    for names in ([file.stem for file in files], [file.name for file in files]):
        if len(set(names) - taken) == len(paths) and not any("*" in name for name in names):
            return dict(zip(names, paths, strict=True))
    return {f"./{path}" if path in taken else path: path for path in paths}


def _role_and_column(setting: str) -> tuple[str, str | int]:
    role, _, name = setting.partition("=")
    if not name:
        raise InputError(f"--column {setting} needs a role and a name, such as --column user=customer.")
    return role.strip().lower(), int(name) if name.isdecimal() else name


def _as_options(message: str) -> str:
    """The reader's remedies are written for a configuration.

    >>> _as_options('Name it with columns = { user = 1, item = "..." }.')
    'Name it with --column user=1 --column item=NAME.'
    """

    def options(found: re.Match[str]) -> str:
        pairs = re.findall(r'(\w+) = ("[^"]*"|\d+)', found[1])
        return " ".join(f"--column {role}={name}" for role, name in pairs).replace('"..."', "NAME")

    return re.sub(r"columns = \{ (.*?) \}", options, message)
