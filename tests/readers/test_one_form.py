"""Seeded models, written in every form: each gives the value of a brute-force count, or each is refused."""

import datetime as dt
import json
import math
import random
from contextlib import suppress
from statistics import fmean

import numpy as np
import pandas as pd
import polars as pl
import pytest

from eval_core import InputError, Split, TopK, evaluate
from tests.support import brute_force

METRICS = ["ndcg@3", "mrr", "recall@2"]
USERS = list(range(12))
WIDTH = 6


class Model:
    """Lists of one width, best first, with ties. A short list is filled up with `padding`."""

    def __init__(self, seed, padding=-1, padding_score=0.0, spell=int):
        draw = random.Random(seed)
        self.truth = {user: {spell(item): 1 for item in draw.sample(range(12), 3)} for user in USERS}
        self.lists = {}
        self.items = []
        self.scores = []
        for user in USERS:
            length = draw.randint(3, WIDTH)
            items = [spell(item) for item in draw.sample(range(12), length)]
            scores = sorted((draw.choice([0.125, 0.25, 0.5, 0.75, 1.5]) for _ in items), reverse=True)
            self.lists[user] = list(zip(items, scores, strict=True))
            self.items.append(items + [padding] * (WIDTH - length))
            self.scores.append(scores + [padding_score] * (WIDTH - length))
        self.empty_slots = len(USERS) * WIDTH - sum(map(len, self.lists.values()))

    def expected(self, *, has_scores=True):
        by_user = []
        for user, rows in self.lists.items():
            scored = rows if has_scores else [(item, -place) for place, (item, _) in enumerate(rows)]
            ties = brute_force.ties_of(scored, ranked=False)
            by_user.append(brute_force.over_tie_orders(METRICS, ties, self.truth[user]))
        return [fmean(values[metric][0] for values in by_user) for metric in METRICS]

    def cells(self):
        return pl.DataFrame({"user_id": USERS, "items": self.items, "scores": self.scores})

    def rows(self):
        return self.cells().explode("items", "scores").rename({"items": "item_id", "scores": "score"})


def saved(folder, frames):
    """Return the frames as Parquet, JSON Lines and CSV files, by name."""
    files = {}
    for name, frame in frames.items():
        frame.write_parquet(folder / f"{name}.parquet")
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, frame.to_dicts())))
        pd.DataFrame(frame.to_dicts(), dtype=object).to_csv(folder / f"{name}.csv")
        files |= {path.name: path for path in folder.glob(f"{name}.*")}
    return files


def ordered_forms(model):
    """Return the forms in which each list has an order, beside its scores."""
    pairs = dict(zip(USERS, zip(model.items, map(np.array, model.scores), strict=True), strict=True))
    structs = [
        [{"item": item, "score": score} for item, score in zip(*pair, strict=True)] for pair in pairs.values()
    ]
    return {
        "cells": model.cells(),
        "pandas cells": pd.DataFrame(model.cells().to_dicts()),
        "structs": pl.DataFrame({"user_id": USERS, "recommendations": structs}),
        "pairs": pairs,
        "TopK": lambda: TopK(USERS, model.items, model.scores),
        "answer of a pair": answering(
            lambda users: ([model.items[user] for user in users], [model.scores[user] for user in users])
        ),
        "answer of pairs": answering(lambda users: [pairs[user] for user in users]),
    }


def unordered_forms(model):
    rows = model.rows().sample(fraction=1, shuffle=True, seed=0)
    dictionaries = {
        user: dict(zip(model.items[user][::-1], model.scores[user][::-1], strict=True)) for user in USERS
    }
    return {
        "rows": rows,
        "lazy rows": rows.lazy(),
        "pandas rows": rows.to_pandas(),
        "dictionaries": dictionaries,
        "Series": {user: pd.Series(scores) for user, scores in dictionaries.items()},
        "answer of dictionaries": answering(lambda users: [dictionaries[user] for user in users]),
        "answer of a frame": answering(lambda users: rows),
    }


def answering(answer):
    return lambda: lambda requests: answer(requests["user_id"].to_list())


def outcomes(model, forms):
    """Return each form's values, or its refusal. A function stands for the model that it makes."""
    split = Split(model.truth)
    found = {}
    for name, form in forms.items():
        try:
            result = split.evaluate(form() if callable(form) else form, METRICS)
            found[name] = [result[metric] for metric in METRICS]
        except InputError as error:
            found[name] = str(error)
    return found


def assert_all_give(expected, found):
    assert found == dict.fromkeys(found, pytest.approx(expected, abs=1e-12))


@pytest.mark.parametrize(
    ("seed", "padding", "padding_score", "spell"),
    [(1, -1, 0.0, int), (2, None, math.nan, int), (3, None, 0.1, "i{}".format), (4, "NULL", -math.inf, str)],
)
def test_ties_and_padding_give_one_value_in_every_form(tmp_path, seed, padding, padding_score, spell):
    model = Model(seed, padding, padding_score, spell)
    forms = ordered_forms(model) | unordered_forms(model)
    forms |= saved(tmp_path, {"rows": model.rows(), "cells": model.cells()})
    assert_all_give(model.expected(), outcomes(model, forms))


@pytest.mark.parametrize(
    ("seed", "marker", "spell"), [(3, None, "i{}".format), (8, "(not set)", str), (9, -1, int)]
)
def test_a_lost_item_keeps_its_place_in_every_form(tmp_path, seed, marker, spell):
    model = Model(seed, None, math.nan, spell)
    for user, items in enumerate(model.items):
        slot = user % 3
        items[slot] = marker
        # An item that ties with a gap stands before it, so the lost one gets a score of its own.
        model.scores[user][: slot + 1] = [9.0] * slot + [8.0]
        slots = zip(items, model.scores[user], strict=True)
        model.lists[user] = [(item, score) for item, score in slots if not math.isnan(score)]
    forms = ordered_forms(model) | {"rows": model.rows()}
    forms |= saved(tmp_path, {"rows": model.rows(), "cells": model.cells()})
    assert_all_give(model.expected(), outcomes(model, forms))


def test_the_lowest_score_marks_padding_in_every_ordered_form():
    model = Model(5, padding=0, padding_score=-math.inf)
    assert_all_give(model.expected(), outcomes(model, ordered_forms(model)))


@pytest.mark.parametrize(("seed", "padding"), [(6, -1), (7, None)])
def test_lists_without_scores_give_one_value_in_every_form(tmp_path, seed, padding):
    model = Model(seed, padding)
    cells = model.cells().drop("scores")
    ranked = model.rows().drop("score").with_columns(rank=pl.int_range(pl.len()) % WIDTH)
    forms = {
        "cells": cells,
        "rows from 0": ranked,
        "lists": dict(enumerate(model.items)),
        "arrays": dict(enumerate(np.array(model.items, dtype=float))),
        "Series of lists": pd.Series(model.items),
        "TopK": lambda: TopK(USERS, np.array(model.items, dtype=float)),
        "answer": answering(lambda users: np.array(model.items)[users]),
        **saved(tmp_path, {"cells": cells}),
    }
    assert_all_give(model.expected(has_scores=False), outcomes(model, forms))


def test_a_nan_score_is_refused_in_every_form(tmp_path):
    model = Model(8)
    model.scores[7][1] = math.nan
    forms = ordered_forms(model) | unordered_forms(model) | saved(tmp_path, {"cells": model.cells()})
    for name, outcome in outcomes(model, forms).items():
        assert "the score is NaN" in outcome or "the score is missing" in outcome, name


def test_distances_are_refused_in_every_ordered_form():
    model = Model(9)
    model.scores = [
        [2 - score if item >= 0 else 0.0 for item, score in zip(*pair, strict=True)]
        for pair in zip(model.items, model.scores, strict=True)
    ]
    for name, outcome in outcomes(model, ordered_forms(model)).items():
        assert "distances" in outcome, name


def tables_of(seed):
    """Return a truth, and tables of one model: lists in several layouts, and scored rows, which need no truth."""
    draw = np.random.default_rng(seed)
    rows = pl.DataFrame(
        {
            "user_id": np.arange(30).repeat(8),
            "item_id": np.concatenate([draw.permutation(40)[:8] for _ in range(30)]),
            "score": draw.integers(1, 20, 240) / 20,
            "label": draw.integers(0, 2, 240),
        }
    ).with_columns(rank=pl.col("score").rank("min", descending=True).over("user_id"))
    truth = rows.select("user_id", "item_id", "label")
    tables = {
        "scores": rows.drop("label", "rank"),
        "ranks": rows.drop("label", "score").sort("user_id", "rank"),
        "both": rows.drop("label"),
        "scored": rows.drop("rank"),
        "scored without items": rows.drop("rank", "item_id").rename({"user_id": "qid"}),
    }
    return truth, tables


def ndcg(table, truth):
    """Each request counts once. Beside requests, an unknown column of users cannot be told from a feature."""
    return evaluate(table, truth, ["ndcg@5"], average="request")["ndcg@5"]


def truth_for(table, truth):
    return None if "label" in table.columns else truth


@pytest.mark.parametrize("seed", [0, 1])
def test_a_feature_title_time_or_index_changes_nothing_and_stops_nothing(seed):
    truth, tables = tables_of(seed)
    draw = np.random.default_rng(seed)
    start = dt.datetime(2026, 3, 1)
    additions = {
        "f_price": draw.random(240),
        "f_count": draw.integers(0, 1000, 240),
        "colour": draw.choice(["red", "green", "blue"], 240),
        "is_new": draw.integers(0, 2, 240),
        "country": np.arange(240) // 8 % 3,
        "headline": [f"Title {number}" for number in draw.integers(0, 500, 240)],
        "served": [start + dt.timedelta(seconds=row // 3) for row in range(240)],
        "released": [start.date() - dt.timedelta(days=int(days)) for days in draw.integers(0, 900, 240)],
        "row": np.arange(240),
        "Unnamed: 0": draw.permutation(240),
    }
    for name, table in tables.items():
        wider = table.with_columns(pl.Series(column, values) for column, values in additions.items())
        as_text = wider.with_columns(pl.col(list(additions)).cast(pl.String))
        relevance = truth_for(table, truth)
        assert ndcg(wider, relevance) == ndcg(as_text, relevance) == ndcg(table, relevance), name
    relevant = truth.with_columns(pl.Series(column, values) for column, values in additions.items())
    relevant = relevant.filter(label=1).drop("label", "is_new")
    assert ndcg(tables["scores"], relevant) == ndcg(tables["scores"], truth)


def test_an_unknown_name_gives_the_same_value_or_a_refusal():
    truth, tables = tables_of(2)
    scored = tables["scored"]
    lists = tables["scores"].sort("user_id", "score", descending=[False, True])
    logged = pl.int_range(1, pl.len() + 1).over("user_id")
    tables |= {
        "requests": scored.with_columns(request_id=pl.int_range(pl.len()) // 4),
        "a logged position": lists.with_columns(position=logged, label=scored["label"]),
        "a hard prediction": scored.with_columns(prediction=(pl.col("score") > 0.5).cast(pl.Int8)),
        "a rating": tables["scores"].with_columns(rating=scored["label"] * 4 + 1),
        "cells": lists.group_by("user_id").agg(items="item_id", scores="score"),
    }
    compared = 0
    for name, table in tables.items():
        relevance = truth_for(table, truth)
        expected = ndcg(table, relevance)
        for column in table.columns:
            with suppress(InputError):
                value = ndcg(table.rename({column: "mystery"}), relevance)
                assert value == pytest.approx(expected, abs=1e-12), (name, column)
                compared += 1
    for column in truth.columns:
        with pytest.raises(InputError):
            ndcg(tables["scores"], truth.rename({column: "mystery"}))
    assert compared >= 5
