"""From a request to a decision: find the outputs, gather their values, apply the rules."""

from collections.abc import Mapping
from dataclasses import replace

from eval_core.configuration import Configuration
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.gate.decision import Decision, decide
from eval_core.gate.freshness import with_fresh_checks
from eval_core.pipeline.gating.evidence import Evidence, gather_evidence, leaked_value
from eval_core.pipeline.gating.fresh import compare_fresh, find_fresh
from eval_core.pipeline.gating.needs import Needs
from eval_core.pipeline.gating.pairing import Pairing
from eval_core.pipeline.gating.request import BASELINE, CANDIDATE, REFERENCE, Entry, Request
from eval_core.pipeline.gating.verdict import Judged, Verdict
from eval_core.pipeline.night.evaluation import Entrants, describe_refusals
from eval_core.pipeline.night.record import Fingerprints
from eval_core.pipeline.project import open_project
from eval_core.pipeline.scoring.sources import Source
from eval_core.pipeline.steps import Steps


def judge(configuration: Configuration, request: Request, verdict: Verdict, steps: Steps) -> Decision:
    """Notes on `verdict` what is being judged. Bad input raises."""
    needs, entries = Needs.of(configuration.gate), request.entries(configuration)
    judged = {CANDIDATE: verdict.model, BASELINE: verdict.baseline}
    if REFERENCE in entries:
        judged[REFERENCE] = verdict.reference = Judged(entries[REFERENCE].name)
    with open_project(configuration, steps) as whole:
        project = replace(whole, configuration=needs.narrow(configuration))
        window = project.window(request.date)
        verdict.date = window.date
        _require_complete(window)
        verdict.data_fingerprint = data = Fingerprints.of(project, window).data
        sources = _find_sources(entries, configuration, window)
        for role, entry in entries.items():
            _note_source(judged[role], sources[entry.name], window)
        candidate = sources[entries[CANDIDATE].name]
        fresh = (
            None
            if request.fresh is None
            else find_fresh(request.fresh, entries[CANDIDATE], configuration, window)
        )
        if fresh:
            verdict.fresh = Judged(fresh.name, fresh.path, fingerprint=fresh.fingerprint)

        by_name = gather_evidence(project, window, data, sources | {"random": None}, needs)
        evidence = {role: by_name[entry.name] for role, entry in entries.items()}
        for role, own in evidence.items():
            judged[role].run_id = own.run.id
        decision = _decide(evidence, by_name["random"], needs, configuration, window)
        if fresh and candidate and decision.verdict != "invalid":
            verdict.fresh_checks = compare_fresh(project, candidate, fresh, evidence[CANDIDATE].run)
            decision = with_fresh_checks(decision, verdict.fresh_checks)
        return decision


def _require_complete(window: Window) -> None:
    if window.incomplete_because:
        raise InputError(
            f"The window {window} is incomplete, as {window.incomplete_because}. "
            "Add the missing events, or choose an earlier date."
        )


def _find_sources(
    entries: Mapping[str, Entry], configuration: Configuration, window: Window
) -> dict[str, Source | None]:
    models = {entry.name: entry.settings for entry in entries.values() if entry.settings}
    entrants = Entrants.find(models, configuration, window.date)
    if entrants.refusals:
        raise InputError(describe_refusals(entrants.refusals))
    found = {source.name: source for source in entrants.sources}
    return {entry.name: found.get(entry.name) for entry in entries.values()}


def _note_source(judged: Judged, source: Source | None, window: Window) -> None:
    if source:
        judged.path, judged.fingerprint = source.path, source.fingerprint
    judged.trained_until = source.trained_until if source else window.start


def _decide(
    evidence: Mapping[str, Evidence],
    random: Evidence,
    needs: Needs,
    configuration: Configuration,
    window: Window,
) -> Decision:
    main, baseline, rules = needs.main, evidence[BASELINE], configuration.gate
    pairing = Pairing(evidence[CANDIDATE], configuration, window)
    reference, against_popular = evidence.get(REFERENCE), baseline.name == "popular"
    return decide(
        pairing.check(main, baseline, main.label),
        [pairing.check(guard, baseline, guard.label) for guard in needs.guards],
        rules=rules,
        random=pairing.values(main, random),
        candidate_served=evidence[CANDIDATE].users_served,
        baseline_served=baseline.users_served,
        baseline_is_popular=against_popular,
        leaked=leaked_value(baseline.run, main.metric) if against_popular else 1.0,
        reference=pairing.check(main, reference, f"{main.label} beside the reference") if reference else None,
    )
