"""A way to train a model, which can stand wherever a model does."""

from collections.abc import Callable
from typing import Any

import polars as pl

from eval_core.engine.models import required_parameters
from eval_core.errors import InputError


class Recipe:
    """`function(history, **params)` returns a model of any kind.

    It is given no more than the history, so it cannot leak. A bare function is taken for a recipe too, if
    its one required parameter is named `history`.
    """

    def __init__(self, function: Callable[..., Any], /, **params: Any) -> None:
        self.function, self.params = function, params


def trained(model: Any, name: str, history: Callable[[], pl.LazyFrame]) -> Any:
    """Return what a recipe makes of the history, and any other model as it is."""
    if callable(model) and required_parameters(model) == ["history"]:
        model = Recipe(model)
    if not isinstance(model, Recipe):
        return model
    if (result := model.function(history(), **model.params)) is None:
        raise InputError(f"The recipe '{name}' returned nothing. Return lists, TopK, Factors or a function.")
    return result
