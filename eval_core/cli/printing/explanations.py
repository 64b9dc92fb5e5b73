"""What `explain` prints."""

from typing import Any

from eval_core.cli.output import number, print_table, safe_text, say
from eval_core.pipeline.inspecting.explaining import Explanation, Ranking
from eval_core.results.phrases import counted

_HEADERS = ["position", "item", "grade", "gain", "discount", "gain × discount"]
_MOST_NAMED = 30
_SERVED = {
    "fallback": "{} has nothing for this user, who gets the fallback.",
    "nothing": "{} has no list for this user, who scores 0.",
}


def print_explanation(explanation: Explanation, user: str) -> None:
    metric, ideal, rankings = explanation.metric, explanation.ideal, explanation.rankings
    best, request = (
        float(ideal["earned"].sum()),
        f", request {explanation.request}" * bool(explanation.request),
    )
    say(f"User {user}{request}, model {' and '.join(rankings)}, window {explanation.window}", "bold")
    for name, own in rankings.items():
        label = f"{name}: " * (len(rankings) > 1)
        say(f"{label}{metric} = DCG {own.value * best:.6f} / IDCG {best:.6f} = {own.value:.6f}", "bold")
        if own.served in _SERVED:
            say(_SERVED[own.served].format("The model" if len(rankings) == 1 else name), "yellow")
    _name("Neighbours are those of", [item_name(row) for row in explanation.seeds.rows(named=True)])
    if any(len(own.slots) for own in rankings.values()):
        _print_one(*rankings.values()) if len(rankings) == 1 else _print_side_by_side(rankings)
        if any((own.slots["tied"] > 1).any() for own in rankings.values()):
            say("Tied items share their positions, and each gets the mean of those discounts.", "dim")

    say("\nThe ideal list", "bold")
    shown = ideal.head(max(metric.k or 0, _MOST_NAMED)).rows(named=True)
    cells = (
        [*_cells(row), *(_position(own.above[n], own.tied[n]) for own in rankings.values())]
        for n, row in enumerate(shown)
    )
    print_table([*_HEADERS, *(f"in {name}" for name in rankings)], cells, left=(1,))
    if len(ideal) > len(shown):
        say(f"and {counted(len(ideal) - len(shown), 'more relevant item')}", "dim")
    _print_history(explanation)
    _name("Other requests of this user, for --request", explanation.other_requests)


def item_name(row: dict[str, Any]) -> str:
    """Return an item's id, with its title if it has one."""
    return f"{row['item_id'] or '(unknown)'} {row['title'] or ''}".rstrip()


def _print_one(ranking: Ranking) -> None:
    say("\nThe list", "bold")
    rows = (
        [safe_text(cell, "" if row["grade"] else "dim") for cell in (*_cells(row), "repeat" * row["repeat"])]
        for row in ranking.slots.rows(named=True)
    )
    print_table([*_HEADERS, ""], rows, left=(1, 6))


def _print_side_by_side(rankings: dict[str, Ranking]) -> None:
    say("\nThe lists, with each relevant item's grade", "bold")
    columns = [own.slots.rows(named=True) for own in rankings.values()]
    lines = []
    for line in range(max(map(len, columns))):
        cells = []
        for row in (column[line] if line < len(column) else None for column in columns):
            texts = (
                (
                    _position(row["above"], row["tied"]),
                    item_name(row) + f" [{row['grade']:g}]" * bool(row["grade"]),
                )
                if row
                else ("", "")
            )
            cells += [safe_text(text, "" if row and row["grade"] else "dim") for text in texts]
        lines.append(cells)
    print_table(
        [text for name in rankings for text in ("", name)], lines, left=range(1, 2 * len(rankings), 2)
    )


def _print_history(explanation: Explanation) -> None:
    say(f"\nHistory: {counted(explanation.history_items, 'item')} before the date", "bold")
    if len(recent := explanation.recent):
        rows = (
            [
                f"{row['time']:%Y-%m-%d %H:%M}",
                item_name(row),
                row["event"] or "",
                "" if row["value"] is None else f"{row['value']:g}",
            ]
            for row in recent.rows(named=True)
        )
        print_table(["latest events (UTC)", "item", "", ""], rows, left=(0, 1, 2))
    if explanation.seen_items is None:
        say("Seen items stay in the lists and can be relevant.")
    else:
        say(f"Seen before, and so ranked nowhere: {counted(explanation.seen_items, 'item')}.")
    for name, ranking in explanation.rankings.items():
        source = "the list" if len(explanation.rankings) == 1 else name
        _name(f"Removed from {source} as seen", ranking.removed)
        _name(f"Removed from {source} as outside the catalogue", ranking.excluded)
    _name("Removed from the relevant items as seen", explanation.removed_from_relevance)


def _cells(row: dict[str, Any]) -> list[str]:
    grades = f"{row['grade']:g}", f"{row['gain']:g}"
    return [
        _position(row["above"], row["tied"]),
        item_name(row),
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
