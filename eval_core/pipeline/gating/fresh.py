"""Set the artifact that will ship beside the judged one, on a sample of users or of seed items."""

from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from eval_core.common.ids import UNKNOWN
from eval_core.configuration import Configuration
from eval_core.engine.models import FactorsModel, Model, RequestFunction
from eval_core.errors import InputError
from eval_core.events.calendar import Window, utc_now
from eval_core.gate.freshness import PROFILE_DEPTH, FreshCheck, Profile, compare_profiles
from eval_core.metrics.names import Metric
from eval_core.pipeline.gating.fresh_sample import FreshSample, draw_sample
from eval_core.pipeline.gating.gate_options import absolute
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.declared import find_model, model_of
from eval_core.pipeline.scoring.log_origin import LogOrigin
from eval_core.tasks import Task

_LEAST_DEPTH = 10


def find_fresh(path: str | Path, candidate: Model, configuration: Configuration, window: Window) -> Model:
    """Return the file as a model that is read like the candidate, less any filter on the judged date."""
    settings = candidate.declared.settings
    filters = [key for key in ("where", "query") if str(window.date) in (getattr(settings, key) or "")]
    changes: dict[str, object] = dict.fromkeys(("scorer", "recipe", "fallback", *filters))
    # It meets no labels, so where its training data ends is no matter.
    changes |= {"path": absolute(path), "trained_until": window.date}
    return find_model("fresh", settings.model_copy(update=changes), configuration, window.date)


def train_fresh(origin: LogOrigin, candidate: Model) -> Model:
    """Train the candidate's recipe on the whole log."""
    recipe = replace(candidate.declared, name="fresh", trained_until=utc_now(), artifact=None)
    return model_of(recipe, fallback=None).trained(origin)


def compare_fresh(
    project: Project, judged: Model, fresh: Model, window: Window, folder: Path
) -> tuple[FreshCheck, ...]:
    rules = project.configuration.gate
    task = project.configuration.task
    key = key_of(judged, task)
    if key_of(fresh, task) != key:
        raise InputError(
            f"{judged.label} has a list for each {key}, and {fresh.label} does not, so the two cannot be compared. "
            "Give a fresh artifact of the same form as the candidate."
        )
    sample = draw_sample(project, key, window.start)
    before, after = (
        project.steps.run(f"Profiling {model.name}", profile, model, sample, folder)
        for model in (judged, fresh)
    )
    depth = min(max(Metric.parse(rules.metric).k or 0, _LEAST_DEPTH), PROFILE_DEPTH)
    return compare_profiles(before, after, depth, rules.fresh, sample.facts)


def key_of(model: Model, task: Task) -> str:
    """Return whether the model gives a list by "user" or by "seed". Lists for a window's requests are refused."""
    key = model.key(task)
    if key == "request":
        raise InputError(
            f"{model.label} answers requests, and a fresh artifact is checked on users or seed items. "
            "Give lists by user, a neighbours table, factors or a recipe, or leave the fresh artifact out."
        )
    return key


def profile(model: Model, sample: FreshSample, folder: Path) -> Profile:
    """Return what the model itself, without its fallback, gives the sample."""
    split = sample.split
    if isinstance(model, RequestFunction):
        model = replace(model, calls=sample.calls)
    bound = model.bind(split, lambda rows: Path(mkdtemp(dir=folder)))
    placements = bound.ranker(split, 0).place(split[0], PROFILE_DEPTH, PROFILE_DEPTH)
    model.check_unchanged()

    unknown_share = 0.0
    if rows := placements.counts.get("list_rows"):
        unknown_share = placements.counts.get("list_rows_outside_catalogue", 0) / rows
    elif isinstance(model, FactorsModel):
        unknown_share = float(np.mean(split.catalogue.items.encode(model.load().item_ids) == UNKNOWN))
    assert placements.top
    is_list = bound.kind == "lists"
    return Profile(placements.served, placements.length, unknown_share, placements.top, is_list=is_list)
