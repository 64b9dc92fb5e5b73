"""Which model is best, on what evidence, how sure that is, and what to do next."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from eval_core.gate.phrasing import DECLARE_CURVE
from eval_core.gate.power import windows_to_separate
from eval_core.results.gaps import Gap, both_ways
from eval_core.results.phrases import listed
from eval_core.stats.exposure import REWARD
from eval_core.stats.intervals import ROUNDING

GapByPair = Mapping[tuple[str, str], Gap]  # by model and versus


@dataclass(frozen=True)
class Answer:
    """What a run says of its models, as data and in sentences."""

    title: str  # such as "als is best"
    model: str | None = None  # the best, which may be a baseline; None if leaks or a conflict leave none
    is_sure: bool = False  # it clearly beats every other model, and none is suspected of a leak
    gap: Gap | None = None  # to its closest rival, on the evidence that decides between the two
    cites_gap: bool = False  # the title rests on `gap`, which then follows it
    details: tuple[str, ...] = ()
    next_step: str | None = None

    @property
    def headline(self) -> str:
        return f"{self.title}: {self.gap}." if self.cites_gap else f"{self.title}."

    def about(self, scope: str) -> "Answer":
        """Return it with a title that says which dates it rests on."""
        return replace(self, title=f"{self.title} ({scope})")

    def with_details(self, *details: str) -> "Answer":
        return replace(self, details=(*self.details, *details))

    def __str__(self) -> str:
        return " ".join(filter(None, (self.headline, *self.details, self.next_step)))


def find_answer(
    order: Sequence[str],
    gaps: Sequence[Gap],
    leaks: Mapping[str, str],
    baselines: Collection[str] = (),
    windows: float = 1,
) -> Answer:
    """Name the best of the models in `order`, which is best first by the logged metric.

    Between two models, a clear gap in reward decides, and otherwise the metric does, unless the reward
    disputes it. `leaks` has the message on each model that is suspected of a leak. Such a model is left out.
    `windows` is how many the gaps pool.
    """
    suspects = [model for model in order if model in leaks]
    trusted = [model for model in order if model not in leaks]
    leak_messages = tuple(leaks[model] for model in suspects)
    if not trusted:
        return Answer("Every model is suspected of a leak", details=leak_messages)

    deciding = _deciding_gaps(gaps)
    best = _best(trusted, deciding)
    to_rivals = sorted((deciding[best, model] for model in trusted if model != best), key=_closeness)
    unclear = [gap for gap in to_rivals if gap.winner != best]
    closest = next(iter(unclear or to_rivals), None)
    is_sure = bool(to_rivals) and not unclear

    if suspects:
        title = f"No model can be called best while {listed(suspects, most=None)} may have seen the window"
        return Answer(title, best, gap=closest, details=leak_messages)
    if all(model in baselines for model in order):
        step = "That is the bar to clear. Add a model under [models] in nightrank.toml."
        title = f"Only the baselines were scored, and {best} leads"
        return Answer(title, best, is_sure, closest, next_step=step)
    if not closest:
        return Answer(f"Only {best} was scored", best)

    details: tuple[str, ...] = ()
    if best != order[0]:
        details = (f"{order[0]} leads on the logged metric, but a log favours the model that was served.",)
    if reward := _disputing_reward(best, gaps, deciding):
        return _disputed_answer(deciding[best, reward.versus], reward, windows).with_details(*details)
    if best in baselines:
        to_best_model = next(gap for gap in to_rivals if gap.versus not in baselines)
        return Answer(f"No model beats {best}", best, is_sure, to_best_model, cites_gap=True)
    if is_sure:
        return Answer(f"{best} is best", best, is_sure, closest, cites_gap=True, details=details)
    doubt = f"Its lead over {listed([gap.versus for gap in unclear], most=None)} may be noise."
    return Answer(
        f"{best} leads, but not clearly",
        best,
        gap=closest,
        cites_gap=True,
        details=(*details, doubt),
        next_step=_next_step(closest, windows),
    )


def _deciding_gaps(gaps: Sequence[Gap]) -> GapByPair:
    """Return the gap that decides between each two models: a clear one in reward, or else the logged one."""
    logged = [gap for gap in gaps if gap.evidence != REWARD]
    clear_rewards = [gap for gap in gaps if gap.evidence == REWARD and gap.winner]
    return {(gap.model, gap.versus): gap for gap in both_ways([*logged, *clear_rewards])}


def _best(models: Sequence[str], deciding: GapByPair) -> str:
    """Return the first of the models that clearly earns less reward than none of the others."""
    earning_less = {
        gap.versus
        for gap in deciding.values()
        if gap.evidence == REWARD and gap.winner == gap.model and gap.model in models
    }
    # Pooled over different windows, each may earn less than another.
    return next((model for model in models if model not in earning_less), models[0])


def _disputing_reward(best: str, gaps: Sequence[Gap], deciding: GapByPair) -> Gap | None:
    """Return an undecided gap in reward that disputes a lead of `best` on the logged metric, seen from its side."""
    disputing = []
    for reward in both_ways(gap for gap in gaps if gap.evidence == REWARD and not gap.winner):
        logged = deciding.get((best, reward.versus))
        if reward.model != best or not logged:
            continue
        points_the_other_way = logged.difference > ROUNDING and reward.difference < -ROUNDING
        if reward.rests_on_curve or points_the_other_way:
            disputing.append(reward)
    return min(disputing, key=_closeness, default=None)


def _disputed_answer(logged: Gap, reward: Gap, windows: float) -> Answer:
    """Return the answer where the evidence on the two leading models conflicts."""
    title = f"Neither {logged.model} nor {logged.versus} can be called best"
    if reward.difference <= 0:
        reward = reward.reversed()
    if reward.rests_on_curve:
        details = (
            f"Under the default position curve, the reward favours {reward.model}: {reward}.",
            f"Under another curve it favours {reward.versus}.",
        )
        return Answer(title, gap=reward, details=details, next_step=DECLARE_CURVE)
    details = (
        f"Of the two, the log favours {logged.model}: {logged}.",
        f"The reward favours {reward.model}, though that may be noise: {reward}.",
    )
    return Answer(title, gap=reward, details=details, next_step=_next_step(reward, windows))


def _closeness(gap: Gap) -> float:
    """Return a key that puts the strongest rival first."""
    return -gap.versus_value / max(gap.value, ROUNDING)


def _next_step(gap: Gap, windows: float) -> str:
    if gap.low is None or gap.high is None:
        return "One user is too few to tell. Lengthen the window."
    reach_of_one_window = (gap.high - gap.low) / 2 * windows**0.5
    if needed := windows_to_separate(gap.difference, reach_of_one_window):
        return f"A backtest of about {needed} windows would tell {gap.model} from {gap.versus}."
    return f"No backtest is likely to tell {gap.model} from {gap.versus}: choose by cost, or by a live test."
