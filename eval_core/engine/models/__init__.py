"""A class for each kind of model. It says what it needs, trains, binds to a split and gives its fingerprint."""

from eval_core.engine.models.bound import BoundModel
from eval_core.engine.models.computed import BaselineModel, FactorsModel, PairFunction
from eval_core.engine.models.declaration import Declaration
from eval_core.engine.models.listed import ListsModel, RequestFunction
from eval_core.engine.models.model import Model, Needs, Untrained, with_fallbacks
from eval_core.engine.models.recognition import Recipe, as_model, function_model, is_recipe

__all__ = [
    "BaselineModel",
    "BoundModel",
    "Declaration",
    "FactorsModel",
    "ListsModel",
    "Model",
    "Needs",
    "PairFunction",
    "Recipe",
    "RequestFunction",
    "Untrained",
    "as_model",
    "function_model",
    "is_recipe",
    "with_fallbacks",
]
