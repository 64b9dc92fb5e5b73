"""Give columns their roles: by the user's mapping, or else by their usual names."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache

from eval_core.common.plurals import counted
from eval_core.common.spelling import mapped_column, normalised_name
from eval_core.errors import InputError, suggestion

DICTIONARY_KEY = "dictionary key"  # the column of a dictionary's keys, whose role is told from their values
_ITEM_LISTS = [
    "items itemids recommendations recommendeditems recs predictions prediction topk ranking products "
    "productids articles articleids movieids",
    "itemlist candidates labels",  # often what a ranker was given, beside what it returned
]
_RATINGS = "rating ratings stars overall bookrating"
_ITEMS = [
    "itemid",
    "item iid",
    "movieid productid articleid stockcode trackid songid bookid videoid contentid businessid newsid "
    "animeid recipeid gameid docid documentid corpusid itemidx itemindex aid",
    "sku asin isbn product movie article docno",
]
_SCORES = ["score scores", "prediction pred predictedrating probability similarity est estimate ypred yscore"]
_INDEX = re.compile(r"|unnamed1|Unnamed: 0(\.\d+)?|index|level_0|__index_level_\d+__")
_REQUESTS = ["requestid request", "impressionid slateid"]
# Per role, names in order of trust. Two columns of equal trust are ambiguous.
_USUAL = {
    "user": [
        "userid",
        "user uid",
        "customerid visitorid memberid reviewerid clientid accountid customer visitor useridx userindex",
        "userpseudoid",
        "queryid qid",
        "sessionid session query dictionarykey",
    ],
    "item": [*_ITEMS, *_ITEM_LISTS],
    "single item": _ITEMS,
    "seed": ["seeditemid seeditem seedid", "sourceitemid anchoritemid queryitemid"],
    "title": ["title", "itemtitle movietitle producttitle itemname productname", "name", "description"],
    "attribute": ["category categoryid categorycode department genre brand price unitprice"],  # for `init`
    "time": [
        "timestamp eventtime eventtimestamp",
        "time ts datetime invoicedate unixreviewtime tdat occurredat eventts timestampms unixtime",
        "createdat eventdate orderdate transactiondate purchasedate",
        "date",
        "dt day ds",
    ],
    "event": ["event eventtype eventname", "action actiontype behavior behaviortype behaviour", "type"],
    "value": [_RATINGS],
    "grade": ["grade", "relevance rel", _RATINGS, "score label"],
    "rank": ["rank ranks", "position pos rnk", "ranking"],
    "label": ["grade", "relevance rel", "label", _RATINGS, "target clicked click ytrue reward"],
    "score": [*_SCORES, "rating relevance"],
    "estimate": _SCORES,
    "position": ["position", "pos rank slot"],
    "reward": ["reward", "click clicked"],
    "request": _REQUESTS,
    "request or query": [*_REQUESTS, "queryid qid"],
    "session": [
        "sessionid session",
        "visitid basketid cartid orderid invoiceno invoiceid invoice transactionid",
    ],
    "id": ["eventid"],
    "from": ["from", "validfrom availablefrom"],
    "until": ["until", "validuntil availableuntil"],
    "propensity": ["propensity propensityscore"],
    "shuffled": ["shuffled isshuffled"],
}
_TIERS = {role: [frozenset(tier.split()) for tier in tiers] for role, tiers in _USUAL.items()}


@cache
def usual_names(*roles: str) -> frozenset[str]:
    """Return the usual names of these roles, without case or punctuation."""
    return frozenset(name for role in roles for tier in _TIERS[role] for name in tier)


USUAL_NAMES = usual_names(*_TIERS.keys() - {"title", "attribute"})
NAMES_WITHOUT_VALUES = usual_names("user", "single item", "seed", "request", "session", "id", "time", "rank")
QUERY_NAMES = frozenset(["queryid", "qid", "query"])
ITEM_LIST_NAMES = frozenset(" ".join(_ITEM_LISTS).split())


def assign_roles(
    input_name: str,
    columns: Sequence[str],
    required: Sequence[str],
    optional: Sequence[str],
    mapping: Mapping[str, str | int],
    *,
    shared: Collection[str] = (),
    usual: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Return the column of each role: the one in `mapping`, or else the one with a usual name.

    The mapping's `shared` roles may name columns that this input lacks. `usual` gives a role the usual
    names of another.
    """
    # An empty name turns a role off, for a column that only happens to have a usual name.
    roles = [*required, *(role for role in optional if mapping.get(role) != "")]
    found = {}
    for role, wanted in mapping.items():
        column = mapped_column(columns, wanted)
        if role in roles and column is not None:
            found[role] = column
        elif role not in shared and not (wanted == "" and role in optional):
            raise _bad_mapping(input_name, columns, roles, role, wanted)
    if len(set(found.values())) < len(found):
        raise InputError(
            f"{input_name}: `columns` gives one column two roles. Give each role its own column."
        )
    for role in roles:
        if role in found:
            continue
        free = [column for column in columns if column not in found.values()]
        named = usual_columns(free, (usual or {}).get(role, role))
        if len(named) > 1:
            raise _ambiguous(input_name, named, role)
        if named:
            found[role] = named[0]
        elif role in required:
            raise missing_column(input_name, columns, role, mapping.get(role))
    return {role: found[role] for role in roles if role in found}


def usual_columns(columns: Sequence[str], role: str) -> list[str]:
    """Return the columns with the most trusted of the role's usual names."""
    by_tier = ([column for column in columns if normalised_name(column) in tier] for tier in _TIERS[role])
    return next(filter(None, by_tier), [])


def trust_in_name(column: str, role: str) -> int:
    """Return 0 unless the column has one of the role's usual names, and more for a more trusted one."""
    tiers = _TIERS[role]
    return next(
        (len(tiers) - place for place, tier in enumerate(tiers) if normalised_name(column) in tier), 0
    )


def names_an_item(column: str) -> bool:
    """Return whether a name ends in a usual one for an item, perhaps with the suffix that a join adds.

    >>> [names_an_item(name) for name in ("recommended_item_id", "nextSku", "item_id_y", "item_price", "paid")]
    [True, True, True, False, False]
    """
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)]
    if words[-1:] == ["ids"]:
        words[-1] = "id"
    endings = ["".join(words[-1:]), "".join(words[-2:])]
    if words[-2:-1] == ["id"]:
        endings.append("".join(words[-3:-1]))
    return any(ending in usual_names("single item") for ending in endings)


def is_index_name(column: str) -> bool:
    """Return whether a column is pandas' index, which is saved as a first column without a name."""
    return _INDEX.fullmatch(column) is not None


def numbered(width: int) -> list[str]:
    """Return the names of the columns of a file without a header."""
    return [f"column{position}" for position in range(1, width + 1)]


def setting(role: str, column: str) -> str:
    """Return the setting that gives a role its column.

    >>> setting("grade", "column3"), setting("grade", "")
    ('columns = { grade = 3 }', 'columns = { grade = "" }')
    """
    position = re.fullmatch(r"column(\d+)", column)
    return f"columns = {{ {role} = {position[1]} }}" if position else f'columns = {{ {role} = "{column}" }}'


def sql_name(column: str) -> str:
    """Return a column's name for SQL that stands between the double quotes of a setting."""
    import duckdb  # slow to import, and needed only for advice

    if column.isidentifier():
        with suppress(duckdb.ParserException):  # a reserved word, such as `group`
            duckdb.extract_statements(f"select * exclude ({column}) from source")
            return column
    return f'\\"{column}\\"'


def two_columns(input_name: str, role: str, taken: str, rival: str) -> InputError:
    """Return the refusal of an input in which an unused column is a rival to the one that has the role."""
    return InputError(
        f"{input_name}: both '{taken}' and '{rival}' could be the {role}, and they disagree. "
        f"Choose one with {setting(role, rival)} or {setting(role, taken)}."
    )


def _bad_mapping(
    input_name: str, columns: Sequence[str], roles: Sequence[str], role: str, wanted: str | int
) -> InputError:
    if role not in roles:
        return InputError(
            f"{input_name}: `columns` names an unknown role '{role}'. {suggestion(role, roles)}"
        )
    if isinstance(wanted, int):
        return InputError(
            f"{input_name}: there is no column {wanted} for the {role}. Positions run from 1 to {len(columns)}."
        )
    return InputError(
        f"{input_name}: there is no column '{wanted}' for the {role}. {suggestion(wanted, columns)}"
    )


def _ambiguous(input_name: str, columns: Sequence[str], role: str) -> InputError:
    return InputError(
        f"{input_name}: both '{columns[0]}' and '{columns[1]}' could be the {role} column. "
        f"Choose one with {' or '.join(setting(role, column) for column in columns)}."
    )


def missing_column(
    input_name: str,
    columns: Sequence[str],
    role: str,
    given: str | int | None = None,
    *,
    other_roles: Sequence[str] = (),
) -> InputError:
    """Return the refusal of an input without a required role. `given` is the column named for all inputs."""
    if isinstance(given, int):
        return InputError(
            f"{input_name}: it has only {counted(len(columns), 'column')}, so column {given} cannot be the "
            f"{role}. Give the positions for this input separately, or set its `separator`."
        )
    if columns[:1] == numbered(1):
        return InputError(
            f"{input_name}: no header names the {role} column. "
            "Give positions from 1, as in columns = { user = 1, item = 2 }."
        )
    settings = " or ".join(setting(name, "...") for name in (role, *other_roles))
    return InputError(
        f"{input_name}: no {role} column was found among {', '.join(columns[:30]) or 'its columns'}. Name "
        f"{'the column for this input' if given else 'it'} with {settings}."
    )
