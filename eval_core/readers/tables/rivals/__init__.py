"""A reading must have no rival: an unused column that could fill a role stops the work, until the user decides."""

from eval_core.readers.tables.draft import Draft
from eval_core.readers.tables.rivals.other_condition import refuse_several_catalogues
from eval_core.readers.tables.rivals.other_grade import refuse_other_grade
from eval_core.readers.tables.rivals.other_item import refuse_other_item
from eval_core.readers.tables.rivals.other_key import refuse_missing_key, refuse_other_key
from eval_core.readers.tables.rivals.other_order import refuse_other_order


def refuse_rivals(draft: Draft) -> None:
    """Raise if the rows can be read in two ways."""
    if draft.kind == "lists" and not draft.keys:
        refuse_missing_key(draft)
    if not draft.unused_names:
        return
    if draft.kind == "catalogue":
        refuse_several_catalogues(draft)
    if draft.kind in ("lists", "relevance"):
        refuse_other_item(draft)
    if draft.kind in ("lists", "scored"):
        refuse_other_key(draft)
        refuse_other_order(draft)
    if draft.kind in ("relevance", "scored"):
        refuse_other_grade(draft)
