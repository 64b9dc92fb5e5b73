"""What `explain` prints."""

from itertools import zip_longest
from typing import Any

from rich.text import Text

from eval_core.cli.output import item_name, number, print_table, safe_text, say
from eval_core.common.plurals import counted
from eval_core.pipeline.inspecting.explaining import Explanation, Ranking

_HEADERS = ["position", "item", "grade", "gain", "discount", "gain × discount"]
_MOST_NAMED = 30
_SERVED = {
    "fallback": "{} has nothing for this user, who gets the fallback.",
    "nothing": "{} has no list for this user, who scores 0.",
}


def print_explanation(explanation: Explanation, user: str) -> None:
    rankings = explanation.rankings
    request = f", request {explanation.request}" if explanation.request else ""
    say(f"User {user}{request}, model {' and '.join(rankings)}, window {explanation.window}", "bold")
    _print_values(explanation)
    _print_names(
        "The list holds the neighbours of", [item_name(row) for row in explanation.seeds.rows(named=True)]
    )
    if any(len(ranking.slots) for ranking in rankings.values()):
        _print_lists(rankings)
    _print_ideal(explanation)
    _print_history(explanation)
    _print_names("Other requests of this user, for --request", explanation.other_requests)


def _print_values(explanation: Explanation) -> None:
    ideal_dcg = float(explanation.ideal["earned"].sum())
    is_alone = len(explanation.rankings) == 1
    for model, ranking in explanation.rankings.items():
        label = "" if is_alone else f"{model}: "
        fraction = f"DCG {ranking.value * ideal_dcg:.6f} / IDCG {ideal_dcg:.6f}"
        say(f"{label}{explanation.metric} = {fraction} = {ranking.value:.6f}", "bold")
        if ranking.served in _SERVED:
            say(_SERVED[ranking.served].format("The model" if is_alone else model), "yellow")


def _print_lists(rankings: dict[str, Ranking]) -> None:
    if len(rankings) == 1:
        _print_one(*rankings.values())
    else:
        _print_side_by_side(rankings)
    if any((ranking.slots["tied"] > 1).any() for ranking in rankings.values()):
        say("Tied items share their positions, and each gets the mean of those discounts.", "dim")


def _print_one(ranking: Ranking) -> None:
    say("\nThe list", "bold")
    rows = (
        _dim_unless_relevant([*_cells(row), "repeat" if row["repeat"] else ""], row)
        for row in ranking.slots.rows(named=True)
    )
    print_table([*_HEADERS, ""], rows, left=(1, 6))


def _print_side_by_side(rankings: dict[str, Ranking]) -> None:
    say("\nThe lists, with each relevant item's grade", "bold")
    lists = [ranking.slots.rows(named=True) for ranking in rankings.values()]
    rows = ([cell for slot in slots for cell in _slot_cells(slot)] for slots in zip_longest(*lists))
    headers = [header for model in rankings for header in ("", model)]
    print_table(headers, rows, left=range(1, len(headers), 2))


def _slot_cells(slot: dict[str, Any] | None) -> list[Text]:
    """Return a slot's position and item, or two empty cells past the end of its list."""
    if slot is None:
        return [Text(), Text()]
    grade = f" [{slot['grade']:g}]" if slot["grade"] else ""
    return _dim_unless_relevant([_position(slot["above"], slot["tied"]), item_name(slot) + grade], slot)


def _dim_unless_relevant(cells: list[str], slot: dict[str, Any]) -> list[Text]:
    return [safe_text(cell, "" if slot["grade"] else "dim") for cell in cells]


def _print_ideal(explanation: Explanation) -> None:
    say("\nThe ideal list", "bold")
    rankings = explanation.rankings
    shown = explanation.ideal.head(max(explanation.metric.k or 0, _MOST_NAMED))
    rows = []
    for place, row in enumerate(shown.rows(named=True)):
        positions = [_position(ranking.above[place], ranking.tied[place]) for ranking in rankings.values()]
        rows.append([*_cells(row), *positions])
    print_table([*_HEADERS, *(f"in {model}" for model in rankings)], rows, left=(1,))
    if left_out := len(explanation.ideal) - len(shown):
        say(f"and {counted(left_out, 'more relevant item')}", "dim")


def _print_history(explanation: Explanation) -> None:
    say(f"\nHistory: {counted(explanation.history_items, 'item')} before the date", "bold")
    if len(explanation.recent):
        rows = (
            [
                f"{row['time']:%Y-%m-%d %H:%M}",
                item_name(row),
                row["event"] or "",
                "" if row["value"] is None else f"{row['value']:g}",
            ]
            for row in explanation.recent.rows(named=True)
        )
        print_table(["latest events (UTC)", "item", "", ""], rows, left=(0, 1, 2))
    if explanation.seen_items is None:
        say("Seen items stay in the lists and can be relevant.")
    else:
        say(f"Left out of every list as already seen: {counted(explanation.seen_items, 'item')}.")
    for name, ranking in explanation.rankings.items():
        source = "the list" if len(explanation.rankings) == 1 else name
        _print_names(f"Removed from {source} as seen", ranking.removed)
        _print_names(f"Removed from {source} as outside the catalogue", ranking.excluded)
        _print_names(f"Removed from {source} as ineligible", ranking.ineligible)
    _print_names("Removed from the relevant items as seen", explanation.removed_from_relevance)
    _print_names("Removed from the relevant items as ineligible", explanation.ineligible_choices)


def _cells(row: dict[str, Any]) -> list[str]:
    return [
        _position(row["above"], row["tied"]),
        item_name(row),
        f"{row['grade']:g}",
        f"{row['gain']:g}",
        number(row["discount"]),
        number(row["earned"]),
    ]


def _position(above: int, tied: int) -> str:
    if not tied:
        return "not ranked"
    return f"{above + 1:,}" if tied == 1 else f"{above + 1:,}–{above + tied:,}"


def _print_names(label: str, items: list[str]) -> None:
    if items:
        more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
        say(f"{label}: {', '.join(items[:_MOST_NAMED])}{more}.")
