"""Refuse rows that would merge several rankings, such as those of two searches, models or dates, into one."""

import re
from dataclasses import dataclass
from typing import Literal

import polars as pl

from eval_core.common.clean_ids import clean_ids
from eval_core.common.spelling import normalised_name
from eval_core.errors import InputError
from eval_core.readers.column_names import (
    is_index_name,
    missing_column,
    names_an_item,
    numbered,
    setting,
    sql_name,
    usual_names,
)
from eval_core.readers.possible_grades import HEAD_ROWS
from eval_core.readers.tables.columns import TEXT_TYPES, is_scalar, loose_numbers
from eval_core.readers.tables.draft import Draft, unused
from eval_core.readers.tables.raw import POSITION

Evidence = Literal["repeats", "shape"]
_DAY = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}|(19|20)\d{6}")


@dataclass(frozen=True)
class _Pieces:
    """Rankings, cut into a piece for each value of a column."""

    rows: pl.DataFrame
    keys: list[str]
    column: str

    @property
    def _piece(self) -> list[str]:
        return [*self.keys, self.column]

    def are_mostly_long(self) -> bool:
        return self._holds_for_most(pl.len().over(self._piece) > 1)

    def mostly_share(self, role: str) -> bool:
        """Return whether most pieces have a rank or an item that another piece of their ranking has too."""
        return self._holds_for_most(pl.col(self.column).n_unique().over(*self.keys, role) > 1)

    def are_whole_rankings(self, rank: str) -> bool:
        """Return whether each piece starts at rank 1, and has enough rows to reach its last rank."""
        is_whole = (pl.col(rank).min() == 1) & (pl.col(rank).max() <= pl.len())
        return self.rows.group_by(self._piece).agg(is_whole=is_whole)["is_whole"].all()

    def tell_apart(self, role: str) -> bool:
        """Return whether a rank or an item repeats within some ranking, and within no piece."""
        return (
            self.rows.n_unique([*self.keys, role])
            < self.rows.n_unique([*self._piece, role])
            == len(self.rows)
        )

    def have_one_value_of(self, role: str) -> bool:
        return self.rows.n_unique([*self._piece, role]) == self.rows.n_unique(self._piece)

    def are_stretches(self) -> bool:
        """Return whether each piece's rows follow one another, so that no value comes back."""
        starts_stretch = pl.col(self.column).ne_missing(pl.col(self.column).shift()).over(self.keys)
        return bool(self.rows.select(starts_stretch.sum()).item() == self.rows.n_unique(self._piece))

    def are_alike(self) -> bool:
        """Return whether there are several rankings, each with as many rows and labels of every value."""
        totals = {"size": pl.len()}
        if "grade" in self.rows.columns:
            totals["labels"] = pl.col("grade").sum()
        by_piece = self.rows.group_by(self._piece).agg(**totals)
        ranking_count = by_piece.n_unique(self.keys)
        has_every_value = len(by_piece) == ranking_count * by_piece[self.column].n_unique()
        return has_every_value and by_piece.n_unique([*self.keys, *totals]) == ranking_count > 1

    def come_from_one_set_of_items(self) -> bool:
        if "item" not in self.rows.columns:
            return False
        item_count = self.rows["item"].n_unique()
        return self.rows.n_unique([*self.keys, "item"]) == self.rows.n_unique(self.keys) * item_count

    def _holds_for_most(self, condition: pl.Expr) -> bool:
        """Return whether most pieces have a row that meets the condition."""
        by_piece = self.rows.with_columns(holds=condition).group_by(self._piece).agg(pl.col("holds").any())
        return 2 * int(by_piece["holds"].sum()) > len(by_piece)


def refuse_other_key(draft: Draft) -> None:
    """Raise if an unused column could tell several rankings apart that have one key."""
    is_waived = "request" in draft.declared and "request" not in draft.names
    if is_waived or not draft.keys:
        return
    names = _possible_keys(draft)
    if not names:
        return
    cut_rankings = {name: _cut_by(name, draft.first_rankings, draft.keys) for name in names}
    cut_nothing = [name for name in names if cut_rankings[name].is_empty()]
    if cut_nothing and len(draft.head) == HEAD_ROWS:
        cut_rankings |= _later_cut_rankings(draft, cut_nothing)
    for name, rankings in cut_rankings.items():
        evidence = _evidence(draft, name, rankings)
        if evidence == "repeats" or (evidence and "request" not in draft.declared):
            raise _several_rankings(draft, name, rankings)


def refuse_missing_key(draft: Draft) -> None:
    """Raise unless rows without a key are one list, for everyone."""
    rank = _rank_column(draft)
    repeats = pl.col("item").n_unique() < pl.len()
    # Without another column, equal first ranks can only be a tie.
    if rank and (draft.unused_names or draft.names.get("rank") == POSITION):
        repeats |= (pl.col(rank) == pl.col(rank).min()).sum() > 1
    [has_repeats] = draft.measure(repeats)
    head = draft.head
    varying = [name for name in _possible_keys(draft) if head[unused(name)].n_unique() > 1]
    in_stretches = [
        name
        for name in varying
        if not _is_measurement(draft, name) and not _is_row_number(name, head)
        if len(head[unused(name)].rle()) == head[unused(name)].n_unique()
    ]
    if has_repeats:
        raise _no_key(draft, next(iter(in_stretches or varying), None), may_be_one_list=False)
    if in_stretches and not rank and "user" not in draft.declared:
        raise _no_key(draft, in_stretches[0], may_be_one_list=True)


def refuse_several_dates(draft: Draft) -> None:
    """Raise if the files are named for several dates. A date in a key=value folder is a column instead."""
    dates = {tuple(re.findall(r"(?<![=\d])\d{4}-\d\d-\d\d", part.name)) for part in draft.raw.parts}
    if len(dates) > 1:
        raise InputError(
            f"{draft.raw.name}: the files are named for several dates. Name only the files of one date."
        )


def _possible_keys(draft: Draft) -> list[str]:
    """Return the unused columns that could tell rankings apart, which titles, labels, scores and ranks cannot."""
    names = [name for name in draft.unused_names if name not in (POSITION, draft.passed_over)]
    dtypes = {name: draft.dtype(unused(name)) for name in names}
    names = [name for name, dtype in dtypes.items() if is_scalar(dtype) or dtype.is_temporal()]
    names = [name for name in names if not _is_named_for_items(name) or _holds_few_words(draft, name)]
    return [name for name in names if not _is_time_of_impressions(draft, name) or _may_date_runs(draft, name)]


def _is_time_of_impressions(draft: Draft, name: str) -> bool:
    """Return whether a column is a time in scored rows, where a user's impressions may be one ranking."""
    return draft.kind == "scored" and _is_time(draft, name)


def _may_date_runs(draft: Draft, name: str) -> bool:
    """Return whether one ranking has every time in the head, as it does if each time is that of a run."""
    head = draft.head
    times_by_ranking = head.group_by(draft.keys).agg(pl.col(unused(name)).n_unique())
    return times_by_ranking[unused(name)].max() == head[unused(name)].n_unique()


def _is_named_for_items(name: str) -> bool:
    return normalised_name(name) in usual_names("title", "label", "score", "rank")


def _holds_few_words(draft: Draft, name: str) -> bool:
    """Return whether a column holds text that most rows repeat, as a `name` or a `label` of models does."""
    cells = draft.head[unused(name)]
    if cells.dtype not in TEXT_TYPES or 2 * cells.n_unique() > len(cells):
        return False
    return draft.head.select(loose_numbers(draft, unused(name))).drop_nulls().is_empty()


def _cut_by(name: str, rankings: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Return the rankings in which the column has several values."""
    column = unused(name)
    return rankings.drop_nulls(column).filter(pl.col(column).n_unique().over(keys) > 1)


def _later_cut_rankings(draft: Draft, names: list[str]) -> dict[str, pl.DataFrame]:
    """Search the whole table for rankings in which these columns have several values, and return some of them."""
    columns = [*draft.keys, *map(unused, names)]
    starts_stretch = pl.any_horizontal(pl.col(columns).ne_missing(pl.col(columns).shift()))
    stretches = draft.untraced.select(columns).filter(starts_stretch).unique().collect(engine="streaming")
    found = {}
    for name in names:
        cut_keys = _cut_by(name, stretches, draft.keys).select(draft.keys).sort(draft.keys).head(HEAD_ROWS)
        if not cut_keys.is_empty():
            found[name] = _cut_by(name, draft.rankings_of(cut_keys), draft.keys)
    return found


def _evidence(draft: Draft, name: str, rankings: pl.DataFrame) -> Evidence | None:
    """Return why the pieces that a column cuts these rankings into could each be a ranking, if they could."""
    pieces = _Pieces(rankings, draft.keys, unused(name))
    rank = _rank_column(draft)
    if rankings.is_empty() or (rank and not pieces.mostly_share(rank)):
        return None  # together the pieces are one ranking, perhaps with ties
    if _is_time_of_impressions(draft, name):
        return "shape" if pieces.are_alike() else None
    if normalised_name(name) in usual_names("session"):
        return "shape"
    if _is_row_number(name, rankings):
        return None
    if rank and pieces.are_whole_rankings(rank):
        return "repeats"
    if not pieces.are_mostly_long():
        # Short pieces come of a feature with many values, or of models that each name one item.
        return "shape" if _holds_few_words(draft, name) and _are_alike_by_design(pieces) else None
    if "grade" in draft.names and pieces.have_one_value_of("grade"):
        return None  # it only sorts the rows by their label
    if rank and pieces.tell_apart(rank):
        return "repeats"
    # A user may well have been shown an item twice, but a list should not name one twice.
    is_suspect = "item" in draft.names and (draft.kind == "lists" or pieces.mostly_share("item"))
    if is_suspect and pieces.tell_apart("item"):
        return "repeats"
    return "shape" if _are_shaped_as_rankings(draft, name, pieces) else None


def _are_shaped_as_rankings(draft: Draft, name: str, pieces: _Pieces) -> bool:
    """Return whether the pieces follow one another, or have one length, as the lists of several models do."""
    if pieces.are_stretches() and not _is_measurement(draft, name):
        return pieces.are_alike() or not _describes_items(draft, name)
    return _are_alike_by_design(pieces)


def _are_alike_by_design(pieces: _Pieces) -> bool:
    """Return whether pieces are alike, and not merely because everyone gets the same items."""
    return pieces.are_alike() and not pieces.come_from_one_set_of_items()


def _describes_items(draft: Draft, name: str) -> bool:
    """Return whether each item has one value in the whole table, and each value an item that several lists have."""
    if "item" not in draft.names:
        return False
    column = unused(name)
    rows = draft.untraced.drop_nulls(column)
    by_item = rows.group_by("item", column).agg(is_shared=pl.struct(draft.keys).n_unique() > 1).collect()
    by_value = by_item.group_by(column).agg(pl.col("is_shared").any())
    return by_item["item"].is_unique().all() and by_value["is_shared"].all()


def _rank_column(draft: Draft) -> str | None:
    """Return the column that numbers each ranking, which for a list in one cell is there beside its scores."""
    if draft.passed_over == POSITION:
        return unused(POSITION)
    return "rank" if "rank" in draft.names else None


def _first_text(draft: Draft, name: str) -> str:
    return str(next(iter(draft.head[unused(name)].drop_nulls()), ""))


def _is_time(draft: Draft, name: str) -> bool:
    is_named_as_time = normalised_name(name) in usual_names("time")
    is_dated = re.match(rf"({_DAY.pattern})([ T]|$)", _first_text(draft, name)) is not None
    is_whole_number = _first_text(draft, name).isdecimal()
    return is_named_as_time or draft.dtype(unused(name)).is_temporal() or (is_dated and not is_whole_number)


def _is_measurement(draft: Draft, name: str) -> bool:
    """Return whether a column holds fractions or times of day, which adjacent rows may share by chance."""
    if _is_time(draft, name):
        return not _DAY.fullmatch(_first_text(draft, name))
    number = loose_numbers(draft, unused(name))
    return bool(draft.head.select((number != number.floor()).any()).item())


def _is_row_number(name: str, rows: pl.DataFrame) -> bool:
    return is_index_name(name) and not rows[unused(name)].is_duplicated().any()


def _could_be_ids(cells: pl.Series) -> bool:
    return not clean_ids(cells, missing_ids=()).has_nulls()


def _example_filter(draft: Draft, name: str) -> str:
    value = _first_text(draft, name).replace("'", "''")
    return f"where = \"{sql_name(name)} = '{value}'\""


def _either(choices: list[str]) -> str:
    return f"Either {'; '.join(choices[:-1])}; or {choices[-1]}."


def _several_rankings(draft: Draft, name: str, rankings: pl.DataFrame) -> InputError:
    key = draft.keys[-1]
    readings = [f"keep one value's rows, as with {_example_filter(draft, name)}"]
    if "request" not in draft.names:
        readings.append(f"merge them with {setting('request', '')}")
    else:
        readings.append(f'merge them with query = "select * exclude ({sql_name(name)}) from source"')
    if draft.keys == ["user"] and _could_be_ids(rankings[unused(name)]):
        readings.insert(0, f"score each ranking separately with {setting('request', name)}")
    elif "request" in draft.names:
        readings.insert(0, f"give each ranking its own '{draft.names['request']}'")
    return InputError(
        f"{draft.raw.name}: column '{name}' cuts the rows of {draft.names[key]} '{rankings[key][0]}' into groups "
        f"that may be separate rankings, such as those of several requests, models or dates. {_either(readings)}"
    )


def _no_key(draft: Draft, name: str | None, *, may_be_one_list: bool) -> InputError:
    columns = [column for column in draft.raw.fields if column != POSITION]
    if name is None or columns[:1] == numbered(1):
        return missing_column(draft.raw.name, columns, "user", other_roles=["request", "seed"])
    item = draft.names["item"]
    as_seed = f'columns = {{ seed = "{name}" }}'
    as_neighbour = f'columns = {{ seed = "{item}", item = "{name}" }}'
    readings = [
        f"name it with {setting('user', name)} or {setting('request', name)}",
        f"read the rows as neighbours with {as_neighbour} or {as_seed}",
        f"keep one value's rows, as with {_example_filter(draft, name)}",
    ]
    if names_an_item(name):
        readings[:2] = reversed(readings[:2])
    if may_be_one_list:
        readings.append(f"read them as one list for everyone with {setting('user', '')}")
    return InputError(
        f"{draft.raw.name}: no user column was found, but '{name}' may say whose list each row is in. "
        f"{_either(readings)}"
    )
