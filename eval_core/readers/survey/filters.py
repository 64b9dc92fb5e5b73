"""Guess which rows are no events: returns, and what a flag marks."""

from collections.abc import Collection, Mapping

from eval_core.common.spelling import plain
from eval_core.common.sqlfiles import literal
from eval_core.readers.parsing.scans import Scan
from eval_core.readers.survey.guesses import Guess, Option
from eval_core.readers.survey.sample import Sample
from eval_core.readers.unused import are_flags, is_label_name

_QUANTITIES = ("quantity", "qty", "units")
_YES = ("1", "1.0", "true", "yes")


def count_quantities(scan: Scan) -> dict[tuple[str, bool], int]:
    """Count a whole file's rows, by its column of quantities and whether that is negative."""
    for column in scan.columns:
        if plain(column) in _QUANTITIES:
            query = f"select coalesce({scan.number(column, None)} < 0, false), count(*) from {scan.rows()} group by 1"
            counts = scan.connection.execute(query).fetchall()
            return {(column, is_negative): rows for is_negative, rows in counts}
    return {}


def guess_where(
    sample: Sample, quantities: Mapping[tuple[str, bool], int], unused: Collection[str], *, has_value: bool
) -> Guess:
    """Leave out returns, and offer to filter by each flag among the unused columns."""
    conditions, doubts = [], []
    for (column, is_negative), rows in quantities.items():
        # Where most are negative, they are stock that leaves, and so the sales.
        if is_negative and column in sample.columns and rows <= quantities.get((column, False), 0):
            # A view has no quantity, and must stay.
            conditions.append(f"coalesce({sample.in_sql(column)}, 0) >= 0")
            doubts.append(f"{rows:,} rows have a negative {column}. A return is not a hit.")

    offers = []
    for name in unused:
        if not (yes := _spelling_of_yes(sample, name)):
            continue
        is_text = sample.types[name] == "VARCHAR" and yes.isalpha()
        cell = f"lower({sample.in_sql(name)})" if is_text else sample.in_sql(name)
        marked, unmarked = f"{cell} = {literal(yes)}", f"{cell} is distinct from {literal(yes)}"
        if is_text and is_label_name(name) and not has_value:  # Such words cannot be read as a rating.
            conditions.append(marked)
            doubts.append(f"only the rows that {name} marks are taken as events.")
            continue
        offers.append(Option(unmarked, f"leaves out the rows that {name} marks"))
        if is_text:
            offers.append(Option(marked, "keeps only those"))

    chosen = Option(" and ".join(conditions)) if conditions else None
    others = [Option(" and ".join([*conditions, offer.value]), offer.remark) for offer in offers]
    return Guess(chosen, others, " ".join(doubts))


def _spelling_of_yes(sample: Sample, name: str) -> str | None:
    """Return how a flag that tells rows apart says yes, in lower case. None for any other column."""
    values = sample.counts(name)
    yes = [value for value in values if value.lower() in _YES]
    if not yes or not are_flags(values) or sum(values[value] for value in yes) == sample.rows:
        return None
    return yes[0].lower()
