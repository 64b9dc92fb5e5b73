"""Tell which of the files given to `score` is the truth and which are models, and name the models."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePath
from typing import Any

from eval_core.cli.input_settings import InputSettings
from eval_core.errors import InputError
from eval_core.hiding import redact
from eval_core.readers.factor_files import is_factor_file
from eval_core.readers.inputs import Input, holds_scored_rows, read_ahead
from eval_core.readers.predictions import labelled_queries, with_predictions

_BASELINES = {"popular", "random"}


@contextmanager
def truth_and_models(
    first_path: str, other_paths: list[str], settings: InputSettings, *, has_baselines: bool
) -> Iterator[tuple[Input | None, dict[str, Any]]]:
    """Yield the truth and the models by name. There is no truth where each model's rows hold their own labels."""
    shared = settings.shared_columns

    def named(paths: list[str], models: list[Any]) -> dict[str, Any]:
        return dict(zip(_model_names(paths, _BASELINES if has_baselines else set()), models, strict=True))

    with ExitStack() as stack:

        def read(path: str) -> Input:
            return stack.enter_context(read_ahead(settings.input(path), shared))

        first = read(first_path)
        if first.source.standard == "svmlight":
            yield None, named(other_paths, _predicted(first, first_path, list(map(read, other_paths))))
            return
        others: list[Any] = [path if is_factor_file(path) else settings.input(path) for path in other_paths]
        are_scored = holds_scored_rows(first, shared) if others or has_baselines else True
        if first_path in other_paths or any(map(is_factor_file, other_paths)):
            are_scored = False
        if are_scored:
            others = list(map(read, other_paths))
        if are_scored and all(holds_scored_rows(other, shared) for other in others):
            yield None, named([first_path, *other_paths], [first, *others])
        else:
            yield first, named(other_paths, others)


def _predicted(svmlight: Input, path: str, predictions: list[Input]) -> list[Any]:
    if not predictions:
        raise InputError(
            f"{svmlight.source.name} is an SVMlight file, which holds no scores. Name a file of predictions after "
            "it, with a number for each of its lines."
        )
    labels = labelled_queries(svmlight.source, path)
    return [with_predictions(svmlight.source, labels, scores.source) for scores in predictions]


def _model_names(paths: list[str], taken: set[str]) -> list[str]:
    """Name each model after its file, with as much of the path as tells the models apart."""
    if len(set(paths)) < len(paths):
        raise InputError("One file is named twice among the models. Name each once.")
    files = [PurePath(re.sub(r"\.(gz|zst|zip)$", "", path.partition("?")[0])) for path in paths]
    for names in ([file.stem for file in files], [file.name for file in files]):
        if len(set(names) - taken) == len(paths) and not any("*" in name for name in names):
            return names
    return [f"./{path}" if path in taken else redact(path) for path in paths]
