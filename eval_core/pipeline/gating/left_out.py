"""What eligibility kept from the gate. A table that lost a country would hide any model's losses there."""

from collections.abc import Sequence

import polars as pl

from eval_core.configuration.gate_rules import GateRules
from eval_core.engine.quality import describe_count
from eval_core.errors import InputError
from eval_core.gate.phrasing import percent
from eval_core.pipeline.gating.gate_options import CANDIDATE
from eval_core.pipeline.gating.pairing import WindowEvidence

_AGAINST = "relevant_pairs_against_eligibility"
_TOLD = (_AGAINST, "relevant_pairs_ineligible", "users_without_match_value", "users_with_unlisted_value")


def left_out_by_eligibility(windows: Sequence[WindowEvidence], rules: GateRules) -> list[str]:
    """Return the counts of the window whose events most contradict the table. Raise if too many do."""
    if not windows[-1].configuration.eligibility:
        return []
    by_date = {evidence.window.date: _counts(evidence) for evidence in reversed(windows)}
    date = max(by_date, key=lambda date: _share_against(by_date[date]))
    counts = by_date[date]
    sentences = [describe_count(*row) for row in counts["count", "out_of", "meaning"].rows()]
    if not sentences:
        return []
    told = f"In the window of {date}: {' '.join(sentences)}"
    if _share_against(counts) > rules.max_against_eligibility:
        raise InputError(
            f"Over {percent(rules.max_against_eligibility)} of the relevant items were not eligible when users chose "
            "them, so [eligibility] looks wrong. Check that its table and the users' attributes are whole. If items "
            "arrive during a window, give the table the columns `from` and `until`, or raise "
            f"`max_against_eligibility`. {told}"
        )
    return [told]


def _counts(evidence: WindowEvidence) -> pl.DataFrame:
    quality = evidence.models[CANDIDATE].run.table("data_quality")
    return quality.filter(pl.col("name").is_in(_TOLD), pl.col("count") > 0)


def _share_against(counts: pl.DataFrame) -> float:
    against = counts.filter(name=_AGAINST)
    return float((against["count"] / against["out_of"]).sum())
