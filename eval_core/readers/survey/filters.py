"""Guess which rows are no events: returns, and what a flag marks."""

from collections.abc import Collection, Sequence

from eval_core.common.clean_ids import without_zero_fraction
from eval_core.common.plurals import counted
from eval_core.common.spelling import normalised_name
from eval_core.common.sqlfiles import literal
from eval_core.readers.parsing.scans import Scan
from eval_core.readers.possible_grades import TRUTH_VALUES, are_flags, is_label_name
from eval_core.readers.survey.guesses import Guess, Option
from eval_core.readers.survey.sample import Sample

_QUANTITIES = ("quantity", "qty", "units")


def guess_where(sample: Sample, scans: Sequence[Scan], unused: Collection[str], *, has_value: bool) -> Guess:
    """Leave out returns, and offer to filter by each flag among the unused columns."""
    filters = [_without_returns(sample, scans)]
    for name in unused:
        filters.append(_by_flag(sample, name, may_be_label=not has_value))

    conditions = [guess.chosen.value for guess in filters if guess.chosen]
    chosen = Option(" and ".join(conditions)) if conditions else None
    others = [
        Option(" and ".join([*conditions, offer.value]), offer.remark)
        for guess in filters
        for offer in guess.others
    ]
    return Guess(chosen, others, " ".join(guess.doubt for guess in filters if guess.doubt))


def _without_returns(sample: Sample, scans: Sequence[Scan]) -> Guess:
    name = next((name for name in sample.columns if normalised_name(name) in _QUANTITIES), None)
    if name is None:
        return Guess()
    negative = 0
    positive = 0
    for scan in scans:
        if name not in scan.columns:
            continue
        quantity = scan.number(name, None)
        query = (
            f"select [count(*) filter ({quantity} < 0), count(*) filter ({quantity} > 0)] from {scan.rows()}"
        )
        below_zero, above_zero = scan.value(query)
        negative += below_zero
        positive += above_zero
    # Where most are negative, they are stock that leaves, and so the sales.
    if 0 < negative <= positive:
        condition = f"coalesce({sample.in_sql(name)}, 0) >= 0"  # A view has no quantity, and must stay.
        return Guess(
            Option(condition),
            doubt=f"{name} is negative in {counted(negative, 'row')}. Such rows are taken as returns, and left out.",
        )
    if not sample.columns[name].is_numeric:
        return Guess(
            doubt=f"not every {name} is a plain number. If the other values mark returns, leave them out with `where`."
        )
    return Guess()


def _by_flag(sample: Sample, name: str, *, may_be_label: bool) -> Guess:
    yes = _spelling_of_yes(sample, name)
    if not yes:
        return Guess()
    is_word = sample.types[name] == "VARCHAR" and yes.isalpha()
    cell = f"lower({sample.in_sql(name)})" if is_word else sample.in_sql(name)
    unmarked = Option(f"{cell} is distinct from {literal(yes)}", f"leaves out the rows that {name} marks")
    if not is_word:
        return Guess(others=[unmarked])
    # Words cannot be read as a value, so a filter has to do its work.
    marked = Option(f"{cell} = {literal(yes)}", f"keeps only the rows that {name} marks")
    if may_be_label and is_label_name(name):
        return Guess(marked, doubt=f"only the rows that {name} marks are taken as events.")
    return Guess(others=[unmarked, marked])


def _spelling_of_yes(sample: Sample, name: str) -> str | None:
    """Return how a flag that tells rows apart says yes, in lower case. None for any other column."""
    values = sample.counts(name)
    yes = [value for value in values if _says_yes(value)]
    if not yes or not are_flags(values) or sum(values[value] for value in yes) == sample.rows:
        return None
    return yes[0].lower()


def _says_yes(cell: str) -> bool:
    return TRUTH_VALUES.get(cell.lower(), without_zero_fraction(cell)) == "1"
