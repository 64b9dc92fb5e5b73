"""The Prefect flows. Import them as `eval_core.flows`."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eval_core.flows.nightly_flow import nightly
    from eval_core.flows.retraining_flow import MayNotShip, retraining_check

__all__ = ["MayNotShip", "nightly", "retraining_check"]

# Prefect reports usage to its makers unless told otherwise. Its client looks before each report, and its
# server as it starts, so these also hold where Prefect was imported first.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")

# The flows are imported on first use, so that a server can be starting while Prefect is imported.
_MODULES = {"MayNotShip": "retraining_flow", "nightly": "nightly_flow", "retraining_check": "retraining_flow"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'eval_core.flows' has no attribute '{name}'")
    return getattr(import_module(f"eval_core.flows.{_MODULES[name]}"), name)
