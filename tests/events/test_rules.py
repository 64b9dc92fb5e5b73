"""After any sequence of changes to a log's files, the store holds what a plain model of its rules says."""

import os
import random
from collections import Counter
from functools import reduce
from operator import or_

import pytest

from eval_core.errors import InputError
from tests.support.reading import ask, load, log_text, write

STORED = "select user_id, item_id, day(time) from events order by all"
SEEDS = int(os.environ.get("NIGHTRANK_TEST_SEEDS", "3"))


def modelled(held, before, files, on_overwrite):
    """The events that each name holds after a load, or None if it is refused. Files hold lists of events."""
    after = dict(held)
    for name, rows in files.items():
        if before.get(name) != rows:
            old, new = Counter(before.get(name, ())), Counter(rows)
            if old - new and not on_overwrite:
                return None
            after[name] = new if on_overwrite == "replace" else held.get(name, Counter()) | new
    return after


def change(files, held, before, draw, name):
    """Change the files in one way. No name is used twice, and no two files are alike."""

    def rows(count):
        return [(f"u{draw.randrange(3)}", draw.choice("ab"), draw.randint(1, 3)) for _ in range(count)]

    unshared = [(name, "own", draw.randint(1, 3))]
    kind = draw.choice(["add", "grow", "rename", "compact", "rewrite", "remove"]) if len(files) > 1 else "add"
    chosen = draw.sample(sorted(files), min(2, len(files)))
    if kind == "add":
        files[name] = rows(3) + unshared
    elif kind == "grow":
        files[chosen[0]] = files[chosen[0]] + rows(2)
    elif kind == "rewrite":
        files[chosen[0]] = draw.sample(files[chosen[0]], 2) + rows(1) + unshared
    elif kind == "compact":
        files[name] = [*(Counter(files.pop(chosen[0])) | Counter(files.pop(chosen[1]))).elements(), *unshared]
    elif kind == "remove":
        del files[chosen[0]]
    else:
        files[name], before[name] = files.pop(chosen[0]), before.pop(chosen[0])
        moved = Counter(files[name])
        held[name], held[chosen[0]] = moved, held[chosen[0]] - moved


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_store_follows_the_model(tmp_path, seed):
    draw, on_overwrite = random.Random(seed), [None, "append", "replace"][seed % 3]
    files, held = {}, {}
    for step in range(12):
        before = dict(files)
        change(files, held, before, draw, f"f{step}")
        for file in tmp_path.glob("logs/*"):
            file.unlink()
        for name, rows in files.items():
            write(tmp_path / f"logs/{name}.csv", log_text(*rows))
        if (after := modelled(held, before, files, on_overwrite)) is None:
            with pytest.raises(InputError, match="on_overwrite"):
                load(tmp_path)
            files = before
        else:
            held = after
            load(tmp_path, on_overwrite=on_overwrite)
        # An event that several files hold counts as often as any one of them holds it.
        assert ask(tmp_path, STORED) == sorted(reduce(or_, held.values()).elements()), step
