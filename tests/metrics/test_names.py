import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_core import InputError
from eval_core.metrics.accuracy import Cg, Dcg, HitRate, Idcg, Map, Mrr, Ndcg, Precision, Rbp, Recall
from eval_core.metrics.names import MAX_K, Metric
from eval_core.ranking.candidates import Sampling

cutoffs = st.integers(1, MAX_K)
gains = st.sampled_from(["linear", "exp", "binary"])
metrics = st.one_of(
    st.builds(
        Ndcg,
        k=cutoffs,
        gain=gains,
        discount=st.sampled_from(["log2", "max"]),
        ideal=st.sampled_from(["relevant", "k"]),
    ),
    *(
        st.builds(kind, k=st.none() | cutoffs, gain=gains, weight=st.sampled_from([None, "price"]))
        for kind in (Cg, Dcg, Idcg)
    ),
    *(
        st.builds(kind, k=st.none() | cutoffs, over=st.sampled_from(["relevant", "min"]))
        for kind in (Map, Recall)
    ),
    *(
        st.builds(kind, k=cutoffs, min_grade=st.sampled_from([0.0, 2.0, 0.5]))
        for kind in (Precision, Mrr, HitRate)
    ),
    st.builds(Rbp, p=st.floats(0.01, 0.99)),
)


@given(metrics)
def test_a_name_parses_back_in_any_case(metric):
    assert Metric.parse(str(metric)) == Metric.parse(f" {str(metric).upper().replace(',', ' , ')} ") == metric


@given(st.text("ndcgmap@()=,gainexp01 -_²", max_size=20))
def test_any_text_is_a_metric_or_is_refused(text):
    try:
        metric = Metric.parse(text)
    except InputError as error:
        assert text in str(error)
    else:
        assert Metric.parse(str(metric)) == metric


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ndgc@10", "Did you mean 'ndcg'"),
        ("ndcg@0", "from 1 to 1,000,000"),
        ("ndcg@1000001", "from 1 to 1,000,000"),
        ("precision", "needs a cutoff"),
        ("ndcg(ideal=k)", "needs a cutoff"),
        ("mrr(gain=exp)@5", "has no option"),
        ("log_loss(gain=exp)", "takes none"),
        ("auc@5", "takes no cutoff"),
        ("diversity@5", "needs the option"),
        ("rbp(p=1)", "below 1"),
        ("ndcg(gain=square)@5", "linear, exp, binary"),
        ("ndcg(gain=exp,gain=binary)", "twice"),
    ],
)
def test_a_bad_name_says_why(name, cause):
    with pytest.raises(InputError, match=cause):
        Metric.parse(name)


@pytest.mark.parametrize("name", ["uniform", "uniform:0", "uniform:10001", "zipf:5"])
def test_bad_candidates_are_refused(name):
    with pytest.raises(InputError, match=name):
        Sampling.parse(name)
