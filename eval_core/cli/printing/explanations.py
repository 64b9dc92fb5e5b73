"""What `explain` prints."""

from typing import Any

from eval_core.cli.output import number, plain, print_table, say
from eval_core.pipeline.inspecting.explaining import Explanation

_HEADERS = ["position", "item", "grade", "gain", "discount", "gain × discount"]
_MOST_NAMED = 30
_SERVED = {
    "fallback": "The model has nothing for this user, who gets the fallback: popular.",
    "nothing": "The model has no list for this user, who scores 0.",
}


def print_explanation(explanation: Explanation, user: str, model: str) -> None:
    metric, slots, ideal = explanation.metric, explanation.slots, explanation.ideal
    best = float(ideal["earned"].sum())
    say(f"User {user}, model {model}, window {explanation.window}", "bold")
    say(f"{metric} = DCG {explanation.value * best:.6f} / IDCG {best:.6f} = {explanation.value:.6f}", "bold")
    if explanation.served in _SERVED:
        say(_SERVED[explanation.served], "yellow")
    if len(slots):
        say("\nThe list", "bold")
        rows = (
            [plain(cell, "" if row["grade"] else "dim") for cell in (*_cells(row), "repeat" * row["repeat"])]
            for row in slots.rows(named=True)
        )
        print_table([*_HEADERS, ""], rows, left=(1, 6))
        if (slots["tied"] > 1).any():
            say("Tied items share their positions, and each gets the mean of those discounts.", "dim")
    say("\nThe ideal list", "bold")
    shown = ideal.head(max(metric.k or 0, _MOST_NAMED))
    cells = (
        [*_cells(row), _position(row["model_above"], row["model_tied"])] for row in shown.rows(named=True)
    )
    print_table([*_HEADERS, f"in {model}"], cells, left=(1,))
    if len(ideal) > len(shown):
        say(f"and {len(ideal) - len(shown):,} more relevant items", "dim")
    say(f"\nSeen before the date: {explanation.seen_items:,} items, which are ranked nowhere.")
    _name("Removed from the list as seen", explanation.removed_from_list)
    _name("Removed from the relevant items as seen", explanation.removed_from_relevance)


def _cells(row: dict[str, Any]) -> list[str]:
    grades = f"{row['grade']:g}", f"{row['gain']:g}"
    return [
        _position(row["above"], row["tied"]),
        row["item_id"],
        *grades,
        number(row["discount"]),
        number(row["earned"]),
    ]


def _position(above: int, tied: int) -> str:
    if not tied:
        return "not ranked"
    return f"{above + 1:,}" if tied == 1 else f"{above + 1:,}–{above + tied:,}"


def _name(label: str, items: list[str]) -> None:
    if items:
        more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
        say(f"{label}: {', '.join(items[:_MOST_NAMED])}{more}.")
