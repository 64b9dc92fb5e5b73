import pytest

from eval_core.configuration import read_configuration
from eval_core.pipeline.night.nightly import run_nightly
from eval_core.pipeline.steps import Steps
from tests.support import nights
from tests.support.nights import day, run_ids, scheduled

WEIGHTED = """
from pathlib import Path
import numpy as np

def score(users, items):
    shift = int(Path(__file__).with_name("weights").read_text())
    return np.equal.outer((np.asarray(users, int) + shift) % 30, np.asarray(items, int))
"""


def ids(*revisions):
    return [f"{day(number)}.{revision}" for number, revision in revisions]


def add_late_events(folder, number):
    folder.write("logs/late.parquet", nights.events(day(number), users=10, shift=7))


def with_function(folder, module):
    folder.write(f"{module}.py", [WEIGHTED])
    folder.write("weights", ["0"])
    return nights.write(folder, nights.FUNCTION.format(module=module))


def test_the_date_follows_the_configured_zone(folder):
    nights.write(folder, top='timezone = "America/New_York"\n')
    scheduled(folder, 40)  # It is still the evening of that day in New York.
    assert run_ids(folder) == ids((39, 1))


def test_missed_dates_are_caught_up_as_far_as_the_setting_allows(folder):
    nights.write(folder, nights.DATED + "[schedule]\ncatch_up_days = 2\n")
    scheduled(folder, 35)
    scheduled(folder, 40)
    assert run_ids(folder) == ids((35, 1), (38, 1), (39, 1), (40, 1))


def test_a_date_that_cannot_be_caught_up_is_only_a_note(folder):
    scheduled(nights.write(folder), 38)
    (folder.path / f"recs/{day(39)}.parquet").unlink()
    night = scheduled(folder, 40)
    assert not night.faults
    assert night.notes[0].startswith(f"{day(39)} was not caught up")
    assert run_ids(folder) == ids((38, 1), (40, 1))


def test_late_events_restate_recent_dates_only(folder):
    nights.write(folder, nights.DATED + "[schedule]\nrestate_days = 1\n").run(day(38), day(39))
    add_late_events(folder, 38)
    scheduled(folder, 40)
    assert run_ids(folder) == ids((38, 1), (39, 1), (39, 2), (40, 1))
    assert set(folder.sql(f"from metrics where date = '{day(39)}'")["run_id"]) == set(ids((39, 2)))


def test_a_new_output_restates_its_date(folder):
    scheduled(nights.write(folder), 39)
    folder.write(f"recs/{day(39)}.parquet", nights.lists(shift=10))
    scheduled(folder, 40)
    assert folder.sql("from headline where model = 'mine' order by date")["value"].to_list() == [0, 0.8]


def test_a_grown_attribute_file_restates_nothing(folder):
    nights.write(folder, nights.DATED + '[segments]\nattributes = "users.csv"\n')
    folder.write("users.csv", ["user_id,country", "1,de", "2,fr"])
    scheduled(folder, 39)
    folder.write("users.csv", ["user_id,country", "1,de", "2,fr", "3,fr"])
    scheduled(folder, 40)
    assert run_ids(folder) == ids((39, 1), (40, 1))


@pytest.mark.parametrize("spoil", [lambda file: file.unlink(), lambda file: file.write_text("broken")])
def test_a_restatement_never_loses_a_model(folder, spoil):
    scheduled(nights.write(folder, nights.DATED + nights.FIXED.replace("mine", "other")), 39)
    spoil(folder.path / f"recs/{day(39)}.parquet")
    add_late_events(folder, 39)
    night = scheduled(folder, 40)
    assert not night.faults
    assert "would lack the model 'mine'" in night.notes[0]
    assert run_ids(folder) == ids((39, 1), (40, 1))


def test_an_overwritten_fixed_path_is_refused_until_its_cutoff_moves(folder):
    other = nights.DATED.replace("mine", "other")
    scheduled(nights.write(folder, nights.FIXED + other), 38)
    folder.write("recs.parquet", nights.lists(shift=-1))
    for number in (39, 40):
        assert "has changed but its `trained_until` has not" in scheduled(folder, number).faults[0]
    folder.configure(nights.SETTINGS + nights.FIXED.replace("2024-01-01", str(day(41))) + other)
    assert not scheduled(folder, 41).faults
    assert folder.sql("from headline where model = 'mine' order by date")["date"].to_list() == [
        day(38),
        day(41),
    ]


def test_a_plain_run_accepts_an_overwritten_fixed_path(folder):
    scheduled(nights.write(folder, nights.FIXED), 39)
    folder.write("recs.parquet", nights.lists(shift=-1))
    assert not folder.run(day(40)).faults
    assert not scheduled(folder, 41).faults


def test_an_unchanged_night_touches_nothing_published(folder):
    scheduled(nights.write(folder), 40)
    published = [folder.warehouse / name for name in ("metrics.duckdb", "report.html")]
    before = [file.stat().st_mtime_ns for file in published]
    assert scheduled(folder, 40).unchanged == [day(40)]
    assert [file.stat().st_mtime_ns for file in published] == before


def test_a_missing_report_is_written_again(folder):
    nights.write(folder).run(day(40))
    (page := folder.warehouse / "report.html").unlink()
    folder.run(day(40))
    assert str(day(40)) in page.read_text(encoding="utf-8")


def test_a_function_adds_a_run_only_when_its_results_change(folder):
    with_function(folder, "rerun_scorer").run(day(40))
    assert folder.run(day(40)).unchanged == [day(40)]
    folder.write("weights", ["3"])
    folder.run(day(40))
    assert run_ids(folder) == ids((40, 1), (40, 2))


def test_earlier_dates_are_not_scored_with_a_functions_later_weights(folder):
    scheduled(with_function(folder, "nightly_scorer"), 39)
    folder.write("weights", ["3"])
    scheduled(folder, 40)
    assert run_ids(folder) == ids((39, 1), (40, 1))


def test_an_interrupted_backfill_resumes_and_publishes_once(folder):
    class Counting(Steps):
        def __init__(self, stop_after=None):
            super().__init__()
            self.called, self.stop_after = [], stop_after

        def run(self, label, step, *arguments, **options):
            if self.called.count("commit_run") == self.stop_after:
                raise KeyboardInterrupt
            self.called.append(step.__name__)
            return super().run(label, step, *arguments, **options)

    configuration, dates = read_configuration(nights.write(folder).config), [day(38), day(39), day(40)]
    with pytest.raises(KeyboardInterrupt):
        run_nightly(configuration, dates, Counting(stop_after=1))
    run_nightly(configuration, dates, steps := Counting())
    assert (steps.called.count("commit_run"), steps.called.count("publish")) == (2, 1)
    assert run_ids(folder) == ids((38, 1), (39, 1), (40, 1))


def test_a_query_that_fails_on_one_date_does_not_stop_the_next(folder):
    rule = "[relevance]\nsql = \"max(if(time::date = '2024-02-09', 'x', '1')::int)\"\n"
    night = nights.write(folder, nights.DATED + rule).run(day(39), day(40))
    assert len(night.faults) == 1
    assert run_ids(folder) == ids((40, 1))
