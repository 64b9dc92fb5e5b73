"""The table behind an answer: the models in its order, with the evidence that decided."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from eval_core.cli.blocks import Block, Grid, GridRow, Line
from eval_core.cli.output import number, numbers
from eval_core.common.figures import signed_percent
from eval_core.results.answer import Answer
from eval_core.results.gaps import Gap, clear_winner
from eval_core.results.named_metrics import is_lower_better
from eval_core.results.view import IS_UNSAMPLED, Results
from eval_core.stats.exposure import REWARD

_REWARD_HEADER = "reward"
_CORRECTED = (
    'A "no" can stand beside an interval that excludes 0: "clearly" also corrects for the many pairs (Holm).'
)


class _Column(NamedTuple):
    header: str
    cells: Mapping[str, str]  # by model
    is_text: bool = False


def standings(results: Results, answer: Answer) -> Iterator[Block]:
    """Yield a table with a row per model, and a note if a cell of it could puzzle."""
    models = list(dict.fromkeys([*answer.order, *results.models]))
    columns = [
        _Column("model", {model: model for model in models}, is_text=True),
        *_value_columns(results, answer),
        *_lead_columns(answer),
        *(_metric_column(results, metric) for metric in results.deciding_metrics[1:]),
        _Column("", _remarks(results, answer), is_text=True),
    ]
    filled = [column for column in columns if column.cells]
    rows = [
        GridRow([column.cells.get(model, "") for column in filled], "bold" if model == answer.model else "")
        for model in models
    ]
    left = [place for place, column in enumerate(filled) if column.is_text]
    yield Grid([column.header for column in filled], rows, left)
    if any(map(_is_unclear_by_correction, answer.leads)):
        yield Line(_CORRECTED, "dim")


def _value_columns(results: Results, answer: Answer) -> list[_Column]:
    """Return the main metric and the reward. The reward comes first if it decided anything."""
    logged = _metric_column(results, results.metric)
    rewards = {row["model"]: row["value"] for row in results.rewards if row["value"] is not None}
    reward = _Column(_REWARD_HEADER, numbers(rewards))
    return [reward, logged] if _goes_by_reward(answer) else [logged, reward]


def _metric_column(results: Results, metric: str) -> _Column:
    rows = results.overall.filter(IS_UNSAMPLED, metric=metric).drop_nulls("value")
    return _Column(metric, numbers(dict(rows["model", "value"].rows())))


def _goes_by_reward(answer: Answer) -> bool:
    return any(gap.evidence == REWARD for gap in answer.leads)


def _lead_columns(answer: Answer) -> Iterator[_Column]:
    if not answer.leads:
        return
    by_rival = {gap.versus: gap for gap in answer.leads}
    yield _Column(f"{answer.order[0]} leads by", {rival: _lead(gap) for rival, gap in by_rival.items()})
    yield _Column("95% interval", {rival: _interval(gap) for rival, gap in by_rival.items()})
    if _goes_by_reward(answer):
        evidence = {
            rival: _REWARD_HEADER if gap.evidence == REWARD else gap.evidence
            for rival, gap in by_rival.items()
        }
        yield _Column("on", evidence, is_text=True)
    clearly = {rival: "yes" if gap.winner == gap.model else "no" for rival, gap in by_rival.items()}
    yield _Column("clearly", clearly, is_text=True)


def _lead(gap: Gap) -> str:
    return "" if gap.change is None else signed_percent(_sign(gap) * gap.change)


def _interval(gap: Gap) -> str:
    ends = sorted(_sign(gap) * end for end in gap.change_interval or ())
    return " to ".join(map(signed_percent, ends))


def _sign(gap: Gap) -> int:
    """Return what turns a change into a lead."""
    return -1 if is_lower_better(gap.evidence) else 1


def _is_unclear_by_correction(gap: Gap) -> bool:
    if gap.winner or gap.evidence == REWARD or gap.low is None or gap.high is None:
        return False
    return clear_winner(gap.model, gap.versus, gap.low, gap.high) is not None


def _remarks(results: Results, answer: Answer) -> dict[str, str]:
    """Return, for each model that is not compared with the first, why it is not."""
    remarks = {model: "not compared" for model in results.models if model not in answer.order}
    for model, candidates, value in results.sampled["model", "candidates", "value"].rows():
        if model in remarks:
            remarks[model] = f"not compared: {number(value)} among {candidates}"
    remarks |= {step["model"]: "suspected of a leak" for step in results.leak_steps if step["suspected"]}
    return remarks | dict.fromkeys(results.refused, "refused")
