"""The one path of every input: it gets its roles, becomes a row per item, gets its types, and is checked."""

from collections.abc import Collection

from eval_core.common.spelling import mapped_column
from eval_core.errors import InputError
from eval_core.readers.file_options import FileOptions
from eval_core.readers.tables import cells, columns, id_columns, orders
from eval_core.readers.tables.draft import Draft
from eval_core.readers.tables.layouts import IDS, KEYS, LAYOUTS, Kind, raw_roles
from eval_core.readers.tables.raw import RawTable, Scratch
from eval_core.readers.tables.rivals import refuse_rivals
from eval_core.readers.tables.rivals.other_key import refuse_several_dates
from eval_core.readers.tables.totals_row import without_total_row


def checked_draft(
    raw: RawTable, kind: Kind, options: FileOptions, shared: Collection[str], zone: str, scratch: Scratch
) -> Draft:
    """Return the rows of a raw table, if they have one reading. The `shared` roles were named for all inputs."""
    if set(options.columns) <= set(shared):
        _refuse_swapped_trec(raw, kind)
    names, declared = raw_roles(raw, kind, options.columns, shared)
    set_aside = {mapped_column(list(raw.fields), name) for name in options.unused}
    names = {
        role: name for role, name in names.items() if role in LAYOUTS[kind].roles or name not in set_aside
    }
    others = [name for name in raw.fields if name not in (*names.values(), *set_aside)]
    draft = Draft(raw, kind, names, declared, others if LAYOUTS[kind].has_rivals else [])
    if kind == "lists":
        refuse_several_dates(draft)
    if cells.holds_lists(draft, options):
        draft = id_columns.with_ids(draft, KEYS, options.missing_ids)  # while each list has one row
        draft = cells.with_row_per_item(draft, options, scratch)
        draft = id_columns.with_ids(draft, ["item"], options.missing_ids)
    else:
        draft = id_columns.with_ids(draft, IDS, options.missing_ids)
    if kind in ("lists", "scored"):
        draft = orders.with_one_order(draft)
    draft = _typed(draft, options, zone, scratch)
    refuse_rivals(draft)
    draft = orders.ranked_by_places(draft)
    return orders.by_trec_rules(draft) if raw.standard in ("run", "qrels") else draft


def _typed(draft: Draft, options: FileOptions, zone: str, scratch: Scratch) -> Draft:
    """Return the draft with each column in its role's type, and without the rows that stand for nothing."""
    if draft.kind == "eligibility":
        draft = columns.with_period(draft, options, zone, scratch)
    elif draft.kind == "experiments":
        draft = columns.with_lifts(draft, options, zone, scratch)
    elif LAYOUTS[draft.kind].keeps_other_columns:
        draft = columns.with_attributes(draft, options)
    else:
        draft = columns.with_numbers(draft, options.decimal)
        if "time" in draft.names:
            draft = columns.with_times(draft, "time", options, zone, scratch)
    if draft.kind == "scored":
        draft = without_total_row(draft)
    if draft.kind in ("lists", "scored"):
        # Before any row goes, so that an empty first slot stays a gap.
        draft = orders.with_ranks_from_one(draft)
        draft = orders.with_padding_as_no_item(draft)
    if draft.kind == "lists":
        draft = orders.with_places_of_lost_items(draft)
    return id_columns.without_missing_ids(draft)


def _refuse_swapped_trec(raw: RawTable, kind: Kind) -> None:
    if (kind, raw.standard) in (("relevance", "run"), ("lists", "qrels")):
        raise InputError(
            f"{raw.name}: its lines have the form of a TREC {raw.standard} file, which cannot be the "
            f"{'truth' if kind == 'relevance' else 'lists'}. Check the order of the inputs. If this is not a "
            "TREC file, give it a row for each user and item."
        )
