"""What the words in the name of a column or an event say."""

import re

from eval_core.common.spelling import normalised_name

LOOKING = 1
WANTING = 2
BUYING = 3

_WORDS_BY_GRADE = {
    LOOKING: "view pageview productview viewitem detail detailview click clickitem selectitem pv open play read "
    "watch",
    WANTING: "add cart addtocart addcart cartadd basket addtobasket wishlist addtowishlist like fav favorite "
    "favourite save share bookmark checkout begincheckout",
    BUYING: "purchase order buy bought transaction booking conversion subscribe",
}
_GRADE_BY_WORD = {word: grade for grade, words in _WORDS_BY_GRADE.items() for word in words.split()}
# Starts of words for what is undone or refused, and for what was only shown.
_REGRET = re.compile(r"cancel|refund|return|skip|hide|dismiss|dislik")
_NO_INTEREST = re.compile(rf"{_REGRET.pattern}|remov|delet|fail|error|declin|abandon|reject|impression")
_NEGATIONS = frozenset(["no", "not", "non", "never", "without"])
# An item that is looked at within one of these was only shown.
_SURFACES = frozenset(["list", "promotion", "search"])


def words_of(name: str) -> list[str]:
    """Split a name at punctuation and at capitals.

    >>> words_of("fullVisitorID"), words_of("Order Completed"), words_of("ti_sku")
    (['full', 'visitor', 'id'], ['order', 'completed'], ['ti', 'sku'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.lower())


def endings_of(name: str) -> list[str]:
    """Return what is left of a name without its first word, without its first two, and so on.

    >>> endings_of("fullVisitorID")
    ['visitorid', 'id']
    """
    words = words_of(name)
    return ["".join(words[start:]) for start in range(1, len(words))]


def event_grade(name: str) -> int | None:
    """Return how much interest an event's name shows, from 0 to 3, or None if its words do not say.

    >>> [event_grade(name) for name in ("Order Completed", "view_cart", "Order Refunded", "unlike", "ping")]
    [3, 1, 0, 0, None]
    """
    words = words_of(name)
    if any(map(_denies_interest, words)):
        return 0
    if whole := _grade_of_word(normalised_name(name)):
        return whole
    # The weakest word says what was done: to view a cart or to click "buy" is only to look.
    grade = min(filter(None, map(_grade_of_word, words)), default=None)
    if grade and _NEGATIONS.intersection(words):
        return 0
    if grade == LOOKING and _SURFACES.intersection(words):
        return 0
    return grade


def is_harm(name: str) -> bool:
    """Return whether an event's name says that a user came to regret an item.

    >>> [is_harm(name) for name in ("Order Refunded", "dislike", "impression")]
    [True, True, False]
    """
    return any(_REGRET.match(word) for word in words_of(name))


def _denies_interest(word: str) -> bool:
    negated = re.fullmatch(r"(?:un|dis)(.+)", word)
    return bool(_NO_INTEREST.match(word) or (negated and _grade_of_word(negated[1])))


def _grade_of_word(word: str) -> int:
    stems = (word.removesuffix(ending) for ending in ("", "s", "d", "ed"))
    return max(_GRADE_BY_WORD.get(stem, 0) for stem in stems)
