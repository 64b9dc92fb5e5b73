"""Line models up request by request, and sum over each user's requests and windows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import polars as pl

from eval_core.common.arrays import Floats
from eval_core.common.ids import Vocabulary
from eval_core.configuration import Configuration
from eval_core.engine.scoring.stored_rows import digest_column
from eval_core.errors import InputError, suggestion
from eval_core.events.calendar import Window
from eval_core.gate.checks import Check, ClusterSums
from eval_core.gate.validity import Served
from eval_core.metrics.segments import ACTIVITY, ALL, LEAST_USERS
from eval_core.pipeline.gating.gate_options import CANDIDATE
from eval_core.pipeline.gating.questions import Question
from eval_core.pipeline.scoring.user_attributes import attribute_labels
from eval_core.pipeline.stored_backtest import Evidence
from eval_core.results.scored_run import cluster_of, optional_table, request_keys
from eval_core.stats.exposure import REWARD
from eval_core.stats.intervals import ROUNDING
from eval_core.stats.pooled_rewards import CHOSEN, WindowRewards, pool_rewards

RANDOM = "random"


@dataclass(frozen=True)
class WindowEvidence:
    """Every model's evidence on one window."""

    window: Window
    models: Mapping[str, Evidence]  # by role, and RANDOM
    configuration: Configuration

    def requests(self, question: Question, role: str, *, is_guard: bool = False) -> pl.DataFrame:
        """Return a row per request: `candidate`, `other`, RANDOM, and what `lists` says of it."""
        columns = {CANDIDATE: "candidate", role: "other", RANDOM: RANDOM}
        rows, *others = (
            self.models[model]
            .values(question.stored_under)
            .select(*self._keys, pl.col(question.metric).alias(name))
            for model, name in columns.items()
        )
        for other in (*others, self._lists(role, question.depth)):
            rows = rows.join(other, self._keys, "left", nulls_equal=True)
        if question.is_about_user_group:
            rows = rows.join(self._users_of(question.segment).lazy(), "user_id", "semi")
        values = pl.col(columns.values())
        rows = rows.with_columns(values.fill_nan(None))
        if is_guard:
            # A metric of the top k has no value without a list. That must not flatter the candidate.
            at_worst = float("nan") if question.lower_is_better else 0
            rows = rows.drop_nulls("other").with_columns(pl.col("candidate").fill_null(at_worst))
        else:  # A value for one model only leaves NaN, which makes the verdict invalid.
            rows = rows.filter(pl.any_horizontal(pl.col("candidate", "other").is_not_null()))
        user = cluster_of(self._keys)
        by_user = self.configuration.evaluation.average == "user"
        weight = 1 / pl.len().over(user) if by_user and len(self._keys) > 1 else pl.lit(1.0)
        return rows.with_columns(values.fill_null(float("nan")) * weight, user=user, weight=weight).collect()

    def has_rewards(self, role: str) -> bool:
        """Return whether the candidate and the other model both have a reward estimate."""
        estimates = (self.models[side].reward_estimate for side in (CANDIDATE, role))
        return all(estimate and estimate["value"] is not None for estimate in estimates)

    def requesters(self, role: str) -> pl.DataFrame:
        """Return a row per user who has impressions, and whether the candidate and the other model both serve them."""
        # Only scored users are known to lack a list.
        served = self._lists(role).group_by("user_id").agg(pl.col("both_serve").all())
        users = self.models[CANDIDATE].rows("rewards").select("user_id")
        return (
            users.join(served, "user_id", "left").with_columns(pl.col("both_serve").fill_null(True)).collect()
        )

    def rewards(self, role: str, requesters: pl.DataFrame) -> WindowRewards:
        """Return these users' rewards, with the candidate and the other model named by their roles."""
        sides = (
            self.models[side].rows("rewards").with_columns(model=pl.lit(side)) for side in (CANDIDATE, role)
        )
        rows = pl.concat(sides).join(requesters.lazy(), "user_id", "semi")
        return WindowRewards(rows, optional_table(self.models[CANDIDATE].run, "curve_errors"))

    def served(self, role: str, *, with_history: bool) -> Served:
        """Count whom each model serves: everyone, or those whose user or whose seed item has a history."""
        rows = self._lists(role)
        groups = {} if with_history else {"": rows}
        keys = self.configuration.task.keys
        if with_history and "user" in keys:
            cold = self._activity.lazy().filter(pl.col(ACTIVITY) == "cold")
            groups[" with a history"] = rows.join(cold, "user_id", "anti")
        if with_history and "seed" in keys:
            known = self.models[CANDIDATE].rows("lists").filter("has_known_seed")
            groups[" with a known seed item"] = rows.join(known, self._keys, "semi")
        noun = "users" if len(self._keys) == 1 else "requests"
        counts = []
        for whom, group in groups.items():
            candidate, other = group.select(pl.col("served", "served_right").sum()).collect().row()
            counts.append(Served(candidate, other, f"{noun}{whom} on {self.window.date}"))
        # A model may go by either, so it is held to the one that it serves better.
        return max(counts, key=lambda served: served.share)

    def lacks_digests(self, questions: Sequence[Question], role: str) -> bool:
        """Return whether two models have equal values, and their runs cannot show that their lists are equal."""
        for question in questions:
            if not self._has_digests(role, question.depth):
                rows = self.requests(question, role)
                if ((rows["candidate"] - rows["other"]).abs() <= ROUNDING).all():
                    return True
        return False

    @cached_property
    def _keys(self) -> list[str]:
        return request_keys(self.models[CANDIDATE].rows("values"))

    def _has_digests(self, role: str, depth: int) -> bool:
        schemas = (self.models[model].rows("lists").collect_schema() for model in (CANDIDATE, role))
        return all(digest_column(depth) in schema for schema in schemas)

    def _lists(self, role: str, depth: int | None = None) -> pl.LazyFrame:
        """Return whom the candidate and the other model serve, and whether they agree down to `depth`."""
        same_list = pl.lit(False)
        if depth and self._has_digests(role, depth):
            same_list = pl.col(digest_column(depth)) == pl.col(f"{digest_column(depth)}_right")
        both = (
            self.models[CANDIDATE]
            .rows("lists")
            .join(self.models[role].rows("lists"), self._keys, nulls_equal=True)
        )
        both_serve = pl.col("served") & pl.col("served_right")
        return both.select(*self._keys, "served", "served_right", both_serve=both_serve, same_list=same_list)

    def _users_of(self, segment: str) -> pl.DataFrame:
        name, _, value = segment.partition("=")
        labels = self._activity if name.lower() == ACTIVITY else self._attributes
        if name.lower() not in labels.columns[1:]:
            return labels.select("user_id").clear()
        return labels.filter(pl.col(name.lower()).str.to_lowercase() == value.lower()).select("user_id")

    def segments(self) -> list[str]:
        """Return the name of each group of users."""
        columns = (*self._activity.drop("user_id"), *self._attributes.drop("user_id"))
        return [f"{column.name}={value}" for column in columns for value in column.unique().sort()]

    @cached_property
    def _activity(self) -> pl.DataFrame:
        return self.models[CANDIDATE].run.scan("users").select("user_id", ACTIVITY).collect()

    @cached_property
    def _attributes(self) -> pl.DataFrame:
        """From the attribute file as it is now, which may have changed since the run."""
        users = self._activity.select("user_id", is_scored=True)
        return attribute_labels(
            Vocabulary(users["user_id"]), users["is_scored"], self.configuration, self.window.date
        ).rows


def guard_check(windows: Sequence[WindowEvidence], question: Question, role: str) -> Check:
    rows = _stacked(windows, lambda window: window.requests(question, role, is_guard=True))
    _refuse_rare_outcome(rows, question)
    if rows["user"].n_unique() < LEAST_USERS:  # The verdict is published, and must single nobody out.
        known = suggestion(question.segment, [ALL, *windows[-1].segments()])
        raise InputError(
            f"[gate] guards the segment '{question.segment}', which has fewer than {LEAST_USERS} scored users. {known}"
        )
    return replace(
        _metric_check(rows, question.label, question.margin, question),
        has_fixed_margin=question.has_fixed_margin,
    )


def rival_check(
    windows: Sequence[WindowEvidence], question: Question, role: str, suffix: str = ""
) -> tuple[Check, Floats]:
    """Return the main check against the model in `role`, and the sums of `random` on its users."""
    rows = _stacked(windows, lambda window: window.requests(question, role))
    _refuse_rare_outcome(rows, question)
    check = _with_parts(
        partial(_metric_check, question=question), rows, question.label + suffix, question.margin
    )
    rewarded = [window for window in windows if window.has_rewards(role)]
    if rewarded and not question.outcome:
        requesters = _stacked(rewarded, lambda window: window.requesters(role))
        reward_check = partial(_reward_check, windows=rewarded, role=role)
        if len(rewarded) == len(windows):
            check = replace(
                check, reward=_with_parts(reward_check, requesters, REWARD + suffix, question.margin)
            )
        else:  # It says nothing of the other windows, so it can fail a candidate but not pass one.
            in_part = reward_check(requesters, f"{REWARD}{suffix} where both have one", question.margin)
            check = replace(check, subsets=(*check.subsets, in_part))
    return check, _per_user(rows, [RANDOM])[0]


def _refuse_rare_outcome(rows: pl.DataFrame, question: Question) -> None:
    if question.outcome and rows["user"].n_unique() < LEAST_USERS:
        raise InputError(
            f"[gate] asks about {question.label}, and fewer than {LEAST_USERS} users have a relevant item of "
            f"'{question.outcome}'. Check that outcome's rule, or pool more `windows` (--windows)."
        )


def _stacked(
    windows: Sequence[WindowEvidence], read: Callable[[WindowEvidence], pl.DataFrame]
) -> pl.DataFrame:
    return pl.concat(read(evidence).with_columns(date=evidence.window.date) for evidence in windows)


def _with_parts(
    check_of: Callable[[pl.DataFrame, str, float], Check], rows: pl.DataFrame, label: str, margin: float
) -> Check:
    """Return a check with its windows, and with the subsets whose loss a gain elsewhere must not hide."""
    by_date = rows.partition_by("date", as_dict=True)
    windows = {
        date: check_of(window_rows, f"{label} on {date}", margin)
        for (date,), window_rows in (by_date.items() if len(by_date) > 1 else ())
    }
    subsets = [windows[max(windows)]] if windows else []
    if 0 < rows["both_serve"].sum() < len(rows):
        subsets.append(check_of(rows.filter("both_serve"), f"{label} where both serve", margin))
    return replace(check_of(rows, label, margin), subsets=tuple(subsets), windows=windows)


def _metric_check(rows: pl.DataFrame, label: str, margin: float, question: Question) -> Check:
    candidate, other, weights = _per_user(rows, ["candidate", "other", "weight"])
    return Check(
        label,
        candidate,
        other,
        margin,
        weights,
        same_lists=rows["same_list"].fill_null(False).all(),
        is_share=question.is_share,
        lower_is_better=question.lower_is_better,
    )


def _reward_check(
    requesters: pl.DataFrame, label: str, margin: float, windows: Sequence[WindowEvidence], role: str
) -> Check:
    by_date = requesters.partition_by("date", as_dict=True)
    evidence = {window.window.date: window for window in windows}
    pooled = pool_rewards(
        [evidence[date].rewards(role, users) for (date,), users in by_date.items()], (CANDIDATE, role)
    )

    def under(curve: str) -> Check:
        by_cluster = ClusterSums(
            pooled.clustered(CANDIDATE, curve), pooled.clustered(role, curve), pooled.clustered_requests
        )
        candidate = pooled.by_user[CANDIDATE, curve]
        other = pooled.by_user[role, curve]
        return Check(label, candidate, other, margin, pooled.requests, is_share=False, by_cluster=by_cluster)

    return replace(under(CHOSEN), curves=tuple(map(under, pooled.other_curves)))


def _per_user(rows: pl.DataFrame, columns: Sequence[str]) -> list[Floats]:
    sums = rows.group_by("user").agg(pl.col(columns).sum()).sort("user")
    return [sums[name].to_numpy() for name in columns]
