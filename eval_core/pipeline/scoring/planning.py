"""What a configuration asks to be measured."""

from contextlib import suppress
from dataclasses import replace

from eval_core.configuration import Configuration
from eval_core.engine.scoring import Funnel, Plan
from eval_core.errors import InputError
from eval_core.metrics.names import Metric, parse_metrics
from eval_core.pipeline.scoring import memory
from eval_core.pipeline.scoring.served import position_curve_of
from eval_core.ranking.candidates import parse_samplings

_DEEPEST_DIGEST = 1000


def plan_for(configuration: Configuration, metrics: tuple[Metric, ...]) -> Plan:
    """Return the plan for just these metrics, with the settings that decide what their values mean."""
    return Plan(
        metrics=metrics,
        seed=configuration.evaluation.seed,
        average=configuration.evaluation.average,
        item_attributes=configuration.items.segments if configuration.items else (),
        finds_leaks=configuration.gate.find_leaks,
        cells=memory.cells(configuration),
    )


def nightly_plan(configuration: Configuration) -> Plan:
    """Return all that a night measures, with what the gate can reuse of it."""
    plan = replace(
        plan_for(configuration, parse_metrics(configuration.evaluation.metrics)),
        samplings=parse_samplings(configuration.samplings),
        segments_users=configuration.segments.enabled,
        segments_items=configuration.segments.enabled,
        kept_segments=tuple(guard.segment.lower() for guard in configuration.gate.guards),
        describes_top=configuration.evaluation.beyond_accuracy,
        diagnoses=True,
        funnels=tuple(funnels_of(configuration).values()),
        position_curve=position_curve_of(configuration),
        is_stored=True,
    )
    # Only digests of a top that is ranked anyway are worth a night's time.
    depths = sorted(depth for depth in _gate_depths(configuration) if depth <= plan.top_depth)
    return replace(plan, digest_depths=tuple(depths))


def funnels_of(configuration: Configuration) -> dict[str, Funnel]:
    """Return the models that name their sources."""
    return {
        name: Funnel(name, tuple(dict.fromkeys(model.sources)), model.source_depth)
        for name, model in configuration.models.items()
        if model.sources
    }


def digest_depth(metric: str) -> int:
    """Return how much of two lists must be equal for a metric to take them for the same."""
    return min(Metric.parse(metric).k or _DEEPEST_DIGEST, _DEEPEST_DIGEST)


def _gate_depths(configuration: Configuration) -> set[int]:
    depths = set()
    for metric in (configuration.gate.metric, *(guard.metric for guard in configuration.gate.guards)):
        with suppress(InputError):  # The gate names a fault of its own settings, which stops no night.
            depths.add(digest_depth(metric))
    return depths
