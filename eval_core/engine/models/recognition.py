"""Tell which kind of model a Python object is."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

from eval_core.engine.models.computed import FactorsModel, PairFunction
from eval_core.engine.models.listed import ListsModel, RequestFunction
from eval_core.engine.models.model import Model, Untrained
from eval_core.engine.top_k import TopK
from eval_core.errors import InputError
from eval_core.hiding import redact
from eval_core.ranking.candidates import SHOWN
from eval_core.ranking.factors import Factors
from eval_core.readers.factor_files import is_factor_file, read_factors
from eval_core.readers.inputs import Inputs
from eval_core.readers.tables.table import Table

if TYPE_CHECKING:
    from eval_core.engine.origin import Origin


class Recipe:
    """A way to train a model, which nightrank calls on each split's history.

    A recipe is given nothing but the history, so it cannot leak. A bare function counts as a recipe too, if its one
    required parameter is named `history`. Each argument is kept as an attribute of the same name.

    Args:
        function: Called as `function(history, **params)`, where `history` is the lazy frame `Split.history`. It
            returns a model of any other kind.
        params: The function's further arguments.

    >>> import polars as pl
    >>> from eval_core import Split
    >>> def bestsellers(history, k):
    ...     return history.group_by("item_id").agg(score=pl.len()).top_k(k, by="score")
    >>> split = Split({"ann": ["b"]}, seen={"ann": ["a"], "bo": ["a", "b"]})
    >>> split.evaluate(Recipe(bestsellers, k=2))["mrr@10"]
    1.0
    """

    def __init__(self, function: Callable[..., Any], /, **params: Any) -> None:
        self.function = function
        self.params = params

    def __repr__(self) -> str:
        """Return its call, with those of its parameters that are numbers. Others may be long, or secret."""
        numbers = (f"{key}={value}" for key, value in self.params.items() if isinstance(value, Real))
        return f"{getattr(self.function, '__name__', 'recipe')}({', '.join(numbers)})"


@dataclass(frozen=True, kw_only=True, eq=False)
class GivenRecipe(Untrained):
    """A `Recipe`, which is trained in this process."""

    recipe: Recipe
    inputs: Inputs

    def trained(self, origin: "Origin") -> Model:
        result = self.recipe.function(origin.history(), **self.recipe.params)
        if result is None:
            raise InputError(
                f"The recipe '{self.label}' returned nothing. Return lists, TopK, Factors or a function."
            )
        return as_model(result, self.label, self.inputs).trained_by(self)


def is_recipe(given: Any) -> bool:
    """Return whether an object is a `Recipe`, or a bare function of the history."""
    return isinstance(given, Recipe) or (callable(given) and _required_parameters(given) == ["history"])


def as_model(given: Any, label: str, inputs: Inputs) -> Model:
    """Return the model that an object or a path stands for. `inputs` reads it if it is a table."""
    if callable(given) and is_recipe(given):
        given = Recipe(given)
    if is_factor_file(given):
        label = redact(str(given))
        given = read_factors(str(given))

    if isinstance(given, Recipe):
        return GivenRecipe(label=label, recipe=given, inputs=inputs)
    if isinstance(given, Factors):
        return FactorsModel(label=label, load=lambda: given)
    if callable(given):
        return function_model(lambda: given, label)
    if isinstance(given, TopK):
        return ListsModel(label=label, open=lambda: nullcontext(given.table(label)))
    if isinstance(given, Table):  # the truth's own rows, which need no matching with what was shown
        return ListsModel(label=label, open=lambda: nullcontext(given), candidates=SHOWN)
    return ListsModel(label=label, open=partial(inputs.open, given, "lists", label))


def function_model(load: Callable[[], Callable[..., Any]], label: str) -> Model:
    """Tell a function of requests, which takes one argument, from a function of users and items."""
    function = load()
    if len(_required_parameters(function)) == 1 and not _second_parameter(function).startswith("item"):
        return RequestFunction(label=label, function=function)
    return PairFunction(label=label, load=load)


def _required_parameters(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # Some built-in functions have no signature.
        return []
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return [
        parameter.name
        for parameter in parameters
        if parameter.default is parameter.empty and parameter.kind in positional
    ]


def _second_parameter(function: Callable[..., Any]) -> str:
    names = list(inspect.signature(function).parameters)
    return names[1] if len(names) > 1 else ""
