"""Lines of TOML, in which a log's own text stays text."""

import json
import re
from collections.abc import Mapping

from eval_core.readers.survey import Guess

Value = str | int | list[str]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def toml_value(value: Value) -> str:
    """Return a TOML value. JSON's escapes are TOML's too."""
    return _without_controls(json.dumps(value, ensure_ascii=False))


def comment(text: str) -> str:
    return f"# {_without_controls(text)}"


def setting(key: str, value: Value, remark: str = "") -> str:
    line = f"{key} = {toml_value(value)}"
    return f"{line}  {comment(remark)}" if remark else line


def alternative(key: str, value: Value, remark: str = "") -> str:
    """Return a setting that takes effect once it is uncommented."""
    return comment(setting(key, value, remark))


def guess_lines(key: str, guess: Guess, spellings: Mapping[str, int]) -> list[str]:
    """Return the doubt, the chosen value and each other one. `spellings` stand in for the values they have."""
    lines = [comment(f"CHECK: {guess.doubt}")] if guess.doubt else []
    for option in filter(None, [guess.chosen, *guess.others]):
        write = setting if option is guess.chosen else alternative
        lines.append(write(key, spellings.get(option.value, option.value), option.remark))
    return lines


def _without_controls(text: str) -> str:
    """Spell out the characters that would end a comment, or that TOML forbids."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
