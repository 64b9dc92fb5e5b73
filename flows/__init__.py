"""The Prefect flows. Import them as `eval_core.flows`."""

import os

# Prefect reports usage to its makers unless told otherwise, and reads these when it is imported.
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("DO_NOT_TRACK", "1")

from eval_core.flows.nightly_flow import nightly

__all__ = ["nightly"]
