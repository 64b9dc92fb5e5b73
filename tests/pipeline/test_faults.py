"""A short version of benchmarks/faults.py, which raises if a run is lost or a read is inconsistent."""

from benchmarks.faults import WRITING_STEPS, fill_disks, kill_runs


def test_killed_runs_harm_neither_a_second_writer_nor_a_reader(tmp_path):
    landed, reads = kill_runs(tmp_path, kills=3)
    assert landed.total() == 3
    assert reads > 0


def test_a_full_disk_in_any_step_is_explained_and_the_next_run_continues(tmp_path):
    endings = fill_disks(tmp_path, fills=len(WRITING_STEPS))
    assert endings["explained"]
    assert not [ending for ending in endings if "unexplained" in ending]
