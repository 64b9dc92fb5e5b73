"""A tensor gives what the same array gives. `make libraries` runs these with PyTorch, and `make test` without."""

import sys
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from eval_core import Factors, Input, InputError, TopK, evaluate
from tests.readers import fake_torch

USERS = [30, 10]
ITEMS = [7, 5, 9]
SCORES = [[3.0, 2.0, 1.0], [0.5, 0.0, 2.0]]  # Every type of float holds these exactly.
TOP = [[7, 5, 9], [9, 7, 5]]
TOP_SCORES = [[3.0, 2.0, 1.0], [2.0, 0.5, 0.0]]
TRUTH = {30: [5], 10: [5]}
MRR = (1 / 2 + 1 / 3) / 2


@pytest.fixture
def torch(monkeypatch):
    if find_spec("torch"):
        return import_module("torch")
    monkeypatch.setitem(sys.modules, "torch", fake_torch)
    return fake_torch


@pytest.fixture(params=["with a gradient", "bfloat16", "float16", "not contiguous", "sparse", "rows"])
def floats(request, torch):
    """Makes one kind of tensor of floats."""
    return {
        "with a gradient": lambda values: torch.tensor(values, requires_grad=True),
        "bfloat16": lambda values: torch.tensor(values, dtype=torch.bfloat16, requires_grad=True),
        "float16": lambda values: torch.tensor(values, dtype=torch.float16),
        "not contiguous": lambda values: torch.tensor(np.transpose(values).tolist()).t(),
        "sparse": lambda values: torch.tensor(values).to_sparse_coo(),
        "rows": lambda values: list(torch.tensor(values, requires_grad=True)),
    }[request.param]


@pytest.fixture(params=["whole", "iterated"])
def ids(request, torch):
    """Makes a tensor of ids, or the tensors that iterating it gives."""
    return torch.tensor if request.param == "whole" else lambda values: list(torch.tensor(values))


def mrr(model, truth=TRUTH, **options):
    return evaluate(model, truth, ["mrr"], **options)["mrr"]


def by_request(requests, rows):
    return [rows[USERS.index(user)] for user in requests["user_id"]]


def test_factors(floats, ids):
    factors = Factors(ids(USERS), floats(SCORES), ids(ITEMS), floats(SCORES[:1] * 3), floats(SCORES[1]))
    assert (factors.user_ids.to_list(), factors.item_ids.to_list()) == (USERS, ITEMS)
    assert factors.user_factors.tolist() == SCORES
    assert factors.item_bias.tolist() == SCORES[1]


def test_top_k(floats, ids):
    rows = TopK(ids(USERS), ids(TOP), floats(TOP_SCORES)).long_rows()
    assert rows.equals(TopK(USERS, TOP, TOP_SCORES).long_rows())


def test_padding_and_markers(torch, ids):
    top = TopK(USERS, ids([[7, 5, 0], [9, 0, 0]]), padding=torch.tensor(0), missing_ids=ids([5]))
    assert top.long_rows().rows() == [(30, 7, 1), (10, 9, 1)]


def test_a_scoring_function(torch, floats):
    def score(user_ids, item_ids):
        return floats(
            [[SCORES[USERS.index(user)][ITEMS.index(item)] for item in item_ids] for user in user_ids]
        )

    assert mrr(score, catalogue=torch.tensor(ITEMS)) == pytest.approx(MRR)


def test_a_function_that_returns_items(ids):
    assert mrr(lambda requests: ids(by_request(requests, TOP))) == pytest.approx(MRR)


def test_a_function_that_returns_items_and_scores(torch, floats):
    def with_rows(requests):
        return torch.tensor(by_request(requests, TOP)), floats(by_request(requests, TOP_SCORES))

    def with_shared_items(requests):
        return torch.tensor(ITEMS), floats(by_request(requests, SCORES))

    assert mrr(with_rows) == mrr(with_shared_items) == pytest.approx(MRR)


def test_dictionaries(torch):
    users = torch.tensor(USERS)
    top = torch.tensor(TOP)
    scores = torch.tensor(TOP_SCORES, dtype=torch.bfloat16, requires_grad=True)
    truth = dict(zip(users, torch.tensor([[5], [5]]), strict=True))
    pairs = list(zip(top, scores, strict=True))
    for lists in (top, map(list, top), pairs, [dict(zip(*pair, strict=True)) for pair in pairs]):
        result = evaluate(dict(zip(users, lists, strict=True)), truth, ["mrr"])
        assert result["mrr"] == pytest.approx(MRR)
        assert sorted(result.per_user["user_id"]) == sorted(USERS)


def test_two_keys_for_one_user_are_refused(torch):
    with pytest.raises(InputError, match="user 30 is under more than one key"):
        mrr({torch.tensor(30): [7], torch.tensor(30): [5]})


def test_a_matrix_is_no_list_of_eligible_items(torch):
    with pytest.raises(InputError, match="eligibility: a Tensor is not a table"):
        mrr({30: [1]}, {30: [1]}, eligibility=torch.tensor([[0, 1], [1, 1]]))


def test_columns(torch, ids):
    scores = torch.tensor(TOP_SCORES, dtype=torch.bfloat16, requires_grad=True)
    lists = {"user_id": ids(USERS), "item_id": ids(TOP), "score": scores}
    assert mrr(lists, catalogue=ids(ITEMS)) == pytest.approx(MRR)


def test_a_frame_whose_cells_are_tensors(torch):
    def column(values):
        return np.fromiter(torch.tensor(values), dtype=object)

    frame = pd.DataFrame({"user_id": column(USERS), "item_id": column([5, 9]), "score": column([1.0, 2.0])})
    assert mrr(frame) == mrr(lambda requests: frame) == 0.5
    assert mrr(pd.DataFrame({"user_id": USERS, "item_id": column(TOP)})) == pytest.approx(MRR)
    assert TopK(column(USERS), TOP).long_rows()["user_id"].unique(maintain_order=True).to_list() == USERS


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
@pytest.mark.parametrize("layout", ["to_dense", "to_sparse_coo", "to_sparse_csr"])
def test_truth_and_history_as_matrices(torch, layout):
    grades = torch.tensor([[0, 0, 2.5, 0], [1, 0, 0, 0]], dtype=torch.bfloat16, requires_grad=True)
    seen = torch.tensor([[True, False, False, False], [False] * 4])
    lists = {0: [0, 2], 1: [1, 0]}
    result = evaluate(lists, getattr(grades, layout)(), ["cg@1", "mrr"], seen=getattr(seen, layout)())
    assert (result["cg@1"], result["mrr"]) == (1.25, 0.75)
    assert result.counts["catalogue_items"] == 4
    assert mrr(lists, Input(getattr(grades, layout)())) == 0.5


@pytest.mark.parametrize(
    "rows", [[[0, 0, 7], [0, 0, 5]], [[30.0, 7.0, 4.5]]], ids=["padded items", "ratings"]
)
def test_rows_of_ids_are_no_matrix_of_grades(torch, rows):
    for matrix in (torch.tensor(rows), np.array(rows)):
        with pytest.raises(InputError, match=r"seen: .*dict\(zip\(user_ids, rows\)\)"):
            mrr({30: [5]}, seen=matrix)
