import pytest

from eval_core import InputError
from eval_core.configuration import read_configuration

LOG = '[log]\npath = "log.csv"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LOG + '[evaluation]\nwindwo = "7d"', "evaluation: unknown key 'windwo'. Did you mean 'window'?"),
        (LOG + "[model.a]", "unknown key 'model'. Did you mean 'models'?"),
        (
            LOG + '[models.a]\npath = "{date}"\nform = 2026-01-01',
            "models.a: unknown key 'form'. Did you mean 'from'?",
        ),
        ("", "log is missing"),
        ("[log", "not valid TOML"),
        ('timezone = "Mars/Base"\n' + LOG, "not a time zone"),
        ('memory_limit = "lots"\n' + LOG, "memory_limit: 'lots' is not a size"),
        (LOG + '[evaluation]\nwindow = "1 month"', "not a number of days or weeks"),
        (LOG + '[evaluation]\nmetrics = ["ndgc@10"]', "Did you mean 'ndcg'?"),
        (LOG + "[evaluation]\nmetrics = []", "No metric"),
        (LOG + '[evaluation]\nseen = "drop"', 'must be "exclude", "keep"'),
        (LOG + "[relevance]\nevents = { refund = -1 }", "relevance.events.refund is -1"),
        (LOG + "[relevance]\nevents = { a = 1, A = 2 }", "an event is named twice"),
        (LOG + "[relevance]\nmin_rating = 4\nthresholds = [1]", "both `min_rating` and `thresholds` are set"),
        (LOG + "[relevance]\nthresholds = [5, 1]", "thresholds must rise"),
        (LOG + '[models.a]\npath = "a.csv"', "does not say where its training data ends"),
        (LOG + '[models.a]\npath = "a.csv"\ntrained_until = "soon"', "is not a date"),
        (LOG + '[models.popular]\npath = "{date}"', "is the name of a baseline"),
        (LOG + '[models.a]\npath = "{date}.npz"\ncandidates = "ours"', "file of scored pairs"),
        ("x = " + "[" * 100_000, "not valid TOML"),
    ],
)
def test_a_slip_is_named(folder, text, message):
    with pytest.raises(InputError) as refusal:
        read_configuration(folder.configure(text).config)
    assert message in str(refusal.value)
    assert "nightrank.toml" in str(refusal.value)


def test_paths_are_relative_to_the_file_and_a_byte_order_mark_is_fine(folder):
    configuration = read_configuration(folder.configure("\ufeff" + LOG.replace("\n", "\r\n")).config)
    assert configuration.warehouse_folder == folder.warehouse


def test_a_missing_file_says_how_to_write_one(folder):
    result = folder.command("run")
    assert result.exit_code == 2
    assert "nightrank init" in result.stderr


@pytest.mark.parametrize(
    ("settings", "metric"),
    [("", "recall@20"), ("[gate]\nmargin = 0.1", "recall@20"), ('[gate]\nmetric = "mrr@5"', "mrr@5")],
)
def test_the_gate_judges_by_the_main_metric_unless_it_names_another(folder, settings, metric):
    folder.configure(f'[log]\npath = "log.csv"\n[evaluation]\nmetrics = ["recall@20", "ndcg@10"]\n{settings}')
    assert read_configuration(folder.config).gate.metric == metric
