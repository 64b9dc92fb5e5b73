import json

import pytest
from typer.testing import CliRunner

from benchmarks.peers import pytrec_eval, sklearn
from benchmarks.peers.awkward import awkward_case, dense_case, largest_difference
from eval_core import evaluate
from eval_core.cli.main import app

trec_files = pytest.mark.parametrize(
    ("qrels", "run", "output"),
    [
        ("qrels.test", "results.test", "out.test.aq"),
        ("qrels.rel_level", "results.test", "out.test.aql"),
        ("qrels.test", "results.trunc", "out.test.aqc"),
    ],
)
cutoffs = pytest.mark.parametrize(("seed", "k"), [(0, 1), (1, 5), (2, 30)])
PRINTED = 0.00005  # trec_eval prints four decimals


def assert_agreement(peer, case, k):
    differences = {found.call: largest_difference(case, found) for found in peer.per_user(*case, k)}
    assert differences
    assert differences == pytest.approx(dict.fromkeys(differences, 0), abs=1e-9)


def expected_ndcg(path):
    """trec_eval's printed values, by topic and nightrank's metric name. The mean's topic is "all"."""
    lines = [line.split() for line in path.read_text().splitlines() if line.startswith("ndcg_cut_")]
    return {(topic, name.replace("_cut_", "@")): float(value) for name, topic, value in lines}


@cutoffs
def test_each_user_agrees_with_pytrec_eval(seed, k):
    assert_agreement(pytrec_eval, awkward_case(seed), k)


@cutoffs
def test_each_user_agrees_with_scikit_learn_on_ties_and_fractional_grades(seed, k):
    assert_agreement(sklearn, dense_case(seed), k)


@trec_files
def test_each_topic_matches_trec_evals_output(public_data, qrels, run, output):
    folder = public_data / "trec_eval"
    expected = {key: value for key, value in expected_ndcg(folder / output).items() if key[0] != "all"}
    metrics = sorted({metric for _, metric in expected})

    topics = evaluate(folder / run, folder / qrels, metrics=metrics).per_user.to_dicts()

    found = {(str(topic["user_id"]), metric): topic[metric] for topic in topics for metric in metrics}
    assert found == pytest.approx(expected, abs=PRINTED)


@trec_files
def test_score_matches_trec_evals_means(public_data, qrels, run, output):
    folder = public_data / "trec_eval"
    expected = {
        name: value for (topic, name), value in expected_ndcg(folder / output).items() if topic == "all"
    }
    options = [word for metric in expected for word in ("-m", metric)]

    result = CliRunner().invoke(app, ["score", str(folder / qrels), str(folder / run), *options, "--json"])

    assert result.exit_code == 0, result.output
    found = {row["metric"]: row["value"] for row in json.loads(result.stdout)}
    assert found == pytest.approx(expected, abs=PRINTED)
