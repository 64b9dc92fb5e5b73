"""SQL for ids. An id is text, but one that spells an integer is loaded as that integer, which is much faster."""

ROLES = ("user", "item")


def as_integer(text: str) -> str:
    """Return SQL for the integer that a text spells, or null if the integer would be spelled otherwise, as 007 is."""
    number = f"try_cast({text} as bigint)"
    # A cast that fails is slow, so most other text is told by its first character or its length.
    return f"case when {text} < ':' and strlen({text}) <= 20 and {number}::varchar = {text} then {number} end"


def id_hash(column: str, kind: str) -> str:
    """Return SQL for a hash of an id that is the same whether the column has it as an integer or as text."""
    if kind == "BIGINT":
        return f"hash({column})"
    return f"case when {as_integer(column)} is null then hash({column}) else hash({column}::bigint) end"


def plain_id(text: str) -> str:
    """Return SQL for an id with 42.0 spelled as 42."""
    whole = f"regexp_replace({text}, '^(-?\\d+)\\.0+$', '\\1')"
    return f"case when contains({text}, '.0') then {whole} else {text} end"
