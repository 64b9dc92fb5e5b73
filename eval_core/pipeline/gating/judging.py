"""From a request to a decision: find the outputs, gather their values, apply the rules."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from eval_core.configuration import Configuration
from eval_core.configuration.gate import GateRules
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.gate.decision import Decision, decide
from eval_core.pipeline import progress
from eval_core.pipeline.gating.evidence import gather_evidence, perfect_value
from eval_core.pipeline.gating.needs import Needs
from eval_core.pipeline.gating.pairing import RANDOM, WindowEvidence, guard_check, rival_check
from eval_core.pipeline.gating.request import BASELINE, CANDIDATE, REFERENCE, Entry, Request
from eval_core.pipeline.gating.shipment import Shipment
from eval_core.pipeline.gating.verdict import Judged, Verdict
from eval_core.pipeline.night.evaluation import Entrants, describe_refusals
from eval_core.pipeline.night.record import Fingerprints
from eval_core.pipeline.project import Project, open_project
from eval_core.pipeline.scoring.sources import Source
from eval_core.pipeline.steps import Steps
from eval_core.stats.leaks import Leak, find_leak

Sources = dict[str, Source | None]  # a built-in baseline has none


def judge(
    configuration: Configuration, request: Request, verdict: Verdict, steps: Steps, folder: Path
) -> Decision:
    """Return the decision, and note on `verdict` what is being judged. Bad input raises.

    `folder` holds what recipes train, for as long as the caller needs it.
    """
    verdict.rules = rules = request.rules(configuration.gate)
    needs, entries = Needs.of(rules), request.entries(configuration)
    judged = {CANDIDATE: verdict.model, BASELINE: verdict.baseline}
    if REFERENCE in entries:
        judged[REFERENCE] = verdict.reference = Judged(entries[REFERENCE].name)
    with open_project(configuration, steps) as project:
        last = project.window(verdict.date)
        verdict.date = last.date
        # Every window is looked over before any is scored.
        plan = [(own, _find_sources(entries, configuration, own)) for own in _windows(project, last, rules)]
        verdict.data_fingerprint, newest = Fingerprints.of(project, last).data, plan[-1][1]
        for role, entry in entries.items():
            _note_source(judged[role], newest[entry.name], last)
        shipment, name = None, entries[CANDIDATE].name
        if (request.fresh is not None or request.write_fresh is not None) and (candidate := newest[name]):
            shipment = Shipment(project, request, candidate, last, folder)
            newest[name] = shipment.judged

        names = {role: entry.name for role, entry in entries.items()}
        names |= {f"fallback {name}": name for name in newest if name not in names.values()}
        windows = [_gather(project, *step, names, needs) for step in progress.each("Scoring windows", plan)]
        for role in entries:
            judged[role].run_id = windows[-1].models[role].run.id
        verdict.notes = list(_why_no_reward(windows, configuration))
        sources = {role: newest[name] for role, name in names.items()}
        decision = steps.run("Deciding", decide_on_windows, windows, sources, needs, rules)
        return shipment.check(decision, verdict) if shipment and decision.verdict != "invalid" else decision


def decide_on_windows(
    windows: Sequence[WindowEvidence], sources: Sources, needs: Needs, rules: GateRules
) -> Decision:
    """Apply the rules. `sources` are by role."""
    main, random = rival_check(windows, needs.main, BASELINE)
    reference = (
        rival_check(windows, needs.main, REFERENCE, " beside the reference") if REFERENCE in sources else None
    )
    # A built-in baseline serves even users without a history, and a good model may beat it many times over.
    is_built_in = sources[BASELINE] is None
    chain = candidate.chain if (candidate := sources[CANDIDATE]) else []
    return decide(
        main,
        [guard_check(windows, guard, BASELINE) for guard in needs.guards],
        rules=rules,
        random=random,
        served=[own.served(BASELINE, with_history=is_built_in) for own in windows],
        perfect=perfect_value(windows[-1].models[BASELINE].run, needs.main.metric) if is_built_in else None,
        reference=reference[0] if reference else None,
        leaks=dict(_steps_in_hits(windows, sources)) if rules.find_leaks else {},
        could_leak=any(source.kind != "recipe" for source in chain),
    )


def _windows(project: Project, last: Window, rules: GateRules) -> Iterator[Window]:
    """Yield the windows that end with `last` and do not overlap, oldest first."""
    days = project.configuration.evaluation.window
    if rules.windows > (most := max(1, (last.date - project.timeline.first_day).days // days)):
        raise InputError(
            f"{rules.windows} windows of {days} days that end with that of {last.date} need more log: it starts on "
            f"{project.timeline.first_day}. Ask for at most {most}."
        )
    for earlier in reversed(range(rules.windows)):
        window = project.window(last.date - dt.timedelta(days=earlier * days))
        if window.incomplete_because:
            raise InputError(
                f"The window {window} is incomplete, as {window.incomplete_because}. "
                "Add the missing events, or choose another date."
            )
        yield window


def _find_sources(entries: Mapping[str, Entry], configuration: Configuration, window: Window) -> Sources:
    """Return the compared models by name, and each fallback that has to be searched for a leak."""
    models = {entry.name: entry.settings for entry in entries.values() if entry.settings}
    entrants = Entrants.find(models, configuration, window.date)
    if entrants.refusals:
        raise InputError(describe_refusals(entrants.refusals))
    found = {source.name: source for source in entrants.sources}
    fallbacks = [fallback for source in entrants.sources for fallback in source.chain[1:]]
    searched: Sources = {
        fallback.name: fallback
        for fallback in fallbacks
        if fallback.kind != "recipe" and configuration.gate.find_leaks
    }
    return searched | {entry.name: found.get(entry.name) for entry in entries.values()}


def _note_source(judged: Judged, source: Source | None, window: Window) -> None:
    if source:
        judged.path, judged.fingerprint = source.path, source.fingerprint
    judged.trained_until = source.trained_until if source else window.start


def _gather(
    project: Project, window: Window, sources: Sources, names: Mapping[str, str], needs: Needs
) -> WindowEvidence:
    """Return the evidence of the models that `names` gives by role, and of `random`."""
    names = {**names, RANDOM: RANDOM}
    for reuse in (True, False):
        found = gather_evidence(project, window, {**sources, RANDOM: None}, needs, reuse=reuse)
        evidence = WindowEvidence(
            window, {role: found[name] for role, name in names.items()}, project.configuration
        )
        rivals = names.keys() & {BASELINE, REFERENCE}
        if not any(evidence.needs_deeper_digests((needs.main, *needs.guards), role) for role in rivals):
            break
    return evidence


def _steps_in_hits(windows: Sequence[WindowEvidence], sources: Sources) -> Iterator[tuple[str, Leak]]:
    """Search each model's windows together, and then each alone. A baseline's leak misleads just as well."""
    for role, source in sources.items():
        if source is None:
            continue
        by_date = {evidence.window.date: evidence.models[role] for evidence in windows}
        hits = {
            date: model.rows("hits").collect()
            for date, model in by_date.items()
            if model.run.per_user_files("hits")
        }
        searches = {f"The {role}": pl.concat(hits.values())} if hits else {}
        if len(hits) > 1:
            searches |= {f"The {role} of {date}": rows for date, rows in hits.items()}
        for whose, rows in searches.items():
            leak = find_leak(rows, tests=len(searches), is_recipe=source.kind == "recipe")
            if leak.has_step:
                yield whose, leak
                break


def _why_no_reward(windows: Sequence[WindowEvidence], configuration: Configuration) -> Iterator[str]:
    for own in reversed(windows) if configuration.impressions else ():
        for role in (CANDIDATE, BASELINE):
            if (estimate := own.models[role].reward_estimate) and estimate["advice"]:
                yield f"The {role} has no reward estimate on {own.window.date}. {estimate['advice']}"
                return
