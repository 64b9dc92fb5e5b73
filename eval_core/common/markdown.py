"""Text that stays text in Markdown."""

import re

# An underscore inside a word is no markup.
_MARKUP = re.compile(r"[\\`*\[\]<>&~|#$]|(?<![^\W_])_|_(?![^\W_])")
# What starts a list, a rule or a heading's underline, at the start of a line.
_BLOCK = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)])(?=[-=\s]|$)")
# Where a host would make a link, a mention, a reference or an emoji of rendered text, whatever was escaped. The @
# of a metric, as in ndcg@10, is none.
_LINKED = re.compile(
    r"(?i):(?=//|[\w+-]+:)|www(?=\.)|(?<![a-z0-9])@|@(?!\d+(?![\w-]|\.\w))|#(?=\w)|<(?=!)|\bgh(?=-\d)"
)
_JOINER = "\N{WORD JOINER}"  # It has no width.


def inert(text: str) -> str:
    r"""Return Markdown that shows the text as it is, within one paragraph or cell, and that notifies nobody.

    >>> print(inert("*new* <b>, ndcg@10 of recent_14"))
    \*new\* \<b\>, ndcg@10 of recent_14
    """
    return "<br>".join(map(_inert_line, text.splitlines()))


def _inert_line(line: str) -> str:
    words = line.lstrip()
    unlinked = _LINKED.sub(rf"\g<0>{_JOINER}", words)
    escaped = _MARKUP.sub(r"\\\g<0>", unlinked)
    indent = "&ensp;" * (len(line) - len(words))
    return indent + _BLOCK.sub(r"\1\\\2", escaped)
