"""Two models' values, side by side on the users of each question."""

from functools import cached_property

import polars as pl

from eval_core.common.arrays import Floats
from eval_core.configuration import Configuration
from eval_core.errors import InputError, suggestion
from eval_core.events.calendar import Window
from eval_core.gate.checks import Check
from eval_core.metrics.segments import ACTIVITY, ALL, ITEM_SEGMENTS
from eval_core.pipeline.gating.evidence import Evidence
from eval_core.pipeline.gating.needs import Question
from eval_core.pipeline.scoring.segments import label_users


class Pairing:
    """Lines other models up with the candidate. Runs may hold the same users in different orders."""

    def __init__(self, candidate: Evidence, configuration: Configuration, window: Window) -> None:
        self._candidate, self._configuration, self._window = candidate, configuration, window

    def check(self, question: Question, other: Evidence, label: str) -> Check:
        return Check(
            label, self.values(question, self._candidate), self.values(question, other), question.margin
        )

    def values(self, question: Question, model: Evidence) -> Floats:
        return model.values(question.stored_under, self._users(question.segment))[question.metric].to_numpy()

    def _users(self, segment: str) -> pl.Series:
        if segment == ALL or segment in ITEM_SEGMENTS:
            return self._candidate.values(segment)["user_id"]
        name, _, value = segment.partition("=")
        dimension = name.lower()
        labels = self._activity if dimension == ACTIVITY else self._attributes
        if dimension in labels.columns[1:] and len(
            users := labels["user_id"].filter(labels[dimension] == value)
        ):
            return users
        columns = (*self._activity.drop("user_id"), *self._attributes.drop("user_id"))
        known = [f"{column.name}={value}" for column in columns for value in column.unique().sort()]
        raise InputError(
            f"[gate] guards the segment '{segment}', and no scored user is in it. "
            f"{suggestion(segment, [ALL, *known, *ITEM_SEGMENTS])}"
        )

    @cached_property
    def _activity(self) -> pl.DataFrame:
        return self._candidate.run.scan("users").select("user_id", ACTIVITY).collect()

    @cached_property
    def _attributes(self) -> pl.DataFrame:
        """From the attribute file as it is now, which may have changed since the run."""
        segments = self._configuration.segments.model_copy(update={"enabled": True})
        users = self._activity.select("user_id", history_items=0, is_scored=True)
        labels, _ = label_users(
            users, self._configuration.model_copy(update={"segments": segments}), self._window
        )
        return labels.drop(ACTIVITY)
