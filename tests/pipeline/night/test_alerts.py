import polars as pl
import pytest

from eval_core.pipeline.night.alerts import LOG_COLLAPSED, MODEL_DROPPED, Alert, send_alerts
from tests.support import nights
from tests.support.nights import day, scheduled

NO_LOOKING_BACK = "[schedule]\ncatch_up_days = 0\nrestate_days = 0\n"


def test_a_model_that_drops_is_told_of_within_its_definition_only(folder):
    assert not nights.write(folder).run(*map(day, range(32, 40))).alerts
    folder.write(f"recs/{day(40)}.parquet", nights.lists(shift=-2))
    [alert] = folder.run(day(40)).alerts
    assert (alert.event, alert.facts["model"]) == (MODEL_DROPPED, "mine")
    assert (alert.facts["value"], alert.facts["usual"]) == pytest.approx((0.4, 0.8))
    folder.configure(nights.SETTINGS + nights.DATED + "[relevance]\nthresholds = [1]\n")
    assert not folder.run(day(40)).alerts


def sent_over(folder, numbers):
    sent = []
    for number in numbers:
        send_alerts(folder.warehouse, scheduled(folder, number).alerts, sent.append)
    return [(alert.event, alert.facts["day"]) for alert in sent]


def test_a_spell_of_thin_days_is_sent_once(folder):
    nights.write(folder, nights.DATED + NO_LOOKING_BACK)
    days = (nights.events(day(number), users=20 if number in (40, 41) else 120) for number in range(50))
    folder.write("logs/all.parquet", pl.concat(days))
    assert sent_over(folder, [39, 40, 41, 42]) == [(LOG_COLLAPSED, str(day(40)))]


def test_a_log_that_stopped_is_sent_once_however_small(folder):
    nights.write(folder, nights.FIXED + NO_LOOKING_BACK, users=30)
    assert sent_over(folder, [49, 50, 51, 90]) == [(LOG_COLLAPSED, str(day(50)))]


def test_an_alert_that_did_not_arrive_is_sent_by_the_next_run(tmp_path):
    def fail(alert):
        raise ConnectionError

    alert = Alert(MODEL_DROPPED, ("2024-01-01", "mine"), "It dropped.", {"model": "mine"})
    sent = []
    with pytest.raises(ConnectionError):
        send_alerts(tmp_path, [alert], fail)
    for alerts in ([], [alert]):
        send_alerts(tmp_path, alerts, sent.append)
        assert [(arrived.message, arrived.facts) for arrived in sent] == [(alert.message, alert.facts)]
