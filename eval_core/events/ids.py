"""SQL for ids. An id is text, but one that spells an integer is loaded as that integer, which is much faster."""

ROLES = ("user", "item")


def parsed(text: str) -> str:
    """Return SQL for the integer that a text may spell. A cast that fails is slow, so most text is not tried."""
    return f"case when {text} < ':' and strlen({text}) <= 20 then try_cast({text} as bigint) end"


def if_spelled(integer: str, text: str) -> str:
    """Return SQL for the integer if the text is exactly its spelling, which 007, +7 and 7.0 are not."""
    return f"case when ({integer})::varchar = {text} then {integer} end"


def id_hash(column: str, kind: str) -> str:
    """Return SQL for a hash of an id that is the same whether the column has it as an integer or as text."""
    if kind == "BIGINT":
        return f"hash({column})"
    return f"case when {if_spelled(parsed(column), column)} is null then hash({column}) else hash({column}::bigint) end"


def plain_id(text: str) -> str:
    """Return SQL for an id with 42.0 spelled as 42."""
    whole = f"regexp_replace({text}, '^(-?\\d+)\\.0+$', '\\1')"
    return f"case when contains({text}, '.0') then {whole} else {text} end"
