"""nightrank: offline evaluation for recommenders.

`evaluate` and `compare` score models against a truth that you give. A `Split` does so for many models in turn, and a
`Backtest` for several windows of a log. docs/api.md describes every name.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eval_core.api.backtest import Backtest
    from eval_core.api.one_call import compare, evaluate
    from eval_core.api.pooled_results import PooledComparison
    from eval_core.api.results import Comparison, Result
    from eval_core.api.reward import estimate_reward
    from eval_core.api.split import Split
    from eval_core.engine.models import Recipe
    from eval_core.engine.top_k import TopK
    from eval_core.errors import InputError
    from eval_core.pipeline.gating import Verdict
    from eval_core.ranking.factors import Factors
    from eval_core.readers.inputs import Input
    from eval_core.results.differences import Diff
    from eval_core.results.stages import Stages

__all__ = [
    "Backtest",
    "Comparison",
    "Diff",
    "Factors",
    "Input",
    "InputError",
    "PooledComparison",
    "Recipe",
    "Result",
    "Split",
    "Stages",
    "TopK",
    "Verdict",
    "compare",
    "estimate_reward",
    "evaluate",
]

# Names are imported on first use, so that `nightrank --help` does not wait for polars.
_MODULES = {
    "Backtest": "api.backtest",
    "Comparison": "api.results",
    "Diff": "results.differences",
    "Factors": "ranking.factors",
    "Input": "readers.inputs",
    "InputError": "errors",
    "PooledComparison": "api.pooled_results",
    "Recipe": "engine.models",
    "Result": "api.results",
    "Split": "api.split",
    "Stages": "results.stages",
    "TopK": "engine.top_k",
    "Verdict": "pipeline.gating",
    "compare": "api.one_call",
    "estimate_reward": "api.reward",
    "evaluate": "api.one_call",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'eval_core' has no attribute '{name}'")
    return getattr(import_module(f"eval_core.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
