"""The retraining check: may this candidate replace that baseline? docs/gate.md has the rules."""

from eval_core.pipeline.gating.gate_options import GateOptions
from eval_core.pipeline.gating.issuing import issue_verdict, publish_verdict, run_gate
from eval_core.pipeline.gating.verdict import Verdict

__all__ = ["GateOptions", "Verdict", "issue_verdict", "publish_verdict", "run_gate"]
