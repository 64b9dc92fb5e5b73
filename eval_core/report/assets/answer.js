// The first screen: the answer, the standings, and what to know before relying on them.

function answer(view) {
  const { day, date, run } = view;
  const { scope, model, title, evidence, details, advice } = day?.answer ?? {
    title: `Results for ${date}`,
    details: ["This page holds only the overall values of this date. For its answer and all its sections, run:"],
  };
  const subject =
    title.startsWith(`${model} `) && h("span", { style: `${colour(model)}; color: var(--colour)` }, nameText(model));
  return h(
    "div",
    { id: "answer" },
    h(
      "div.lead",
      null,
      day?.warning && paragraph("warning.fault", link("notices", null, prose(day.warning))),
      paragraph("scope", scope, run.provisional && [" ", tag("fault", "provisional")]),
      h(title.length > 44 ? "h1.long" : "h1", null, subject, title.slice(subject ? model.length : 0)),
      paragraph("lede", evidence),
      details.length > 0 && paragraph("quiet", message(details.join(" "))),
      !day && command(`nightrank report --date ${date}`),
      advice && paragraph("advice", message(advice)),
      day && data.dates.length > 1 && oneDateNote(date),
      run.provisional && lastCompleteAnswer(),
    ),
    h("div.asides", null, notices(view), behindTheGap(view)),
    standings(view),
  );
}

function lastCompleteAnswer() {
  const date = data.dates.findLast(run => !run.provisional)?.date;
  return (
    date &&
    paragraph(
      "last-complete",
      `On the last complete date, ${date}, the answer is: `,
      link("answer", { date }, prose(data.days[date].answer.title)),
      ".",
    )
  );
}

const oneDateNote = date =>
  paragraph(
    "note.one-date",
    h("b", null, "This answer is for ", prose(date), " alone."),
    message(" When `nightrank run` evaluates several dates, it prints a pooled answer, whose figures differ."),
  );

// Says why the leader in a section's figures is not the answer's best model, if it is not.
const overruledLeader = ({ day }) => paragraph("overruled", day?.answer.overruled);

// The reasons behind a gap in the logged metric. They would muddle an answer that the reward decided.
function behindTheGap({ day }) {
  const { pair, winner_differs, by_reward } = day?.answer ?? {};
  const reasons = pair?.length === 2 && (winner_differs || !by_reward) && findPair(day, ...pair)?.reasons;
  return (
    reasons?.length > 0 &&
    h(
      "aside",
      { id: "why" },
      h("h2", null, winner_differs ? "The winner differs between repeats and new items" : "Behind the gap"),
      bullets(reasons),
      paragraph("more", link("versus", { pair }, "Compare the two")),
    )
  );
}

const TONES = ["fault", "doubt", "sound"];

const doubt = text => ({ tone: "doubt", text });

function ageNotice(date) {
  if (date < data.newest) return doubt(`This is an earlier date. The newest results are for ${data.newest}.`);
  // The page may be read long after it was written, so the clock is read here.
  if (new Date() < new Date(data.stale_after)) return null;
  return doubt(
    `These results are stale: the newest date is ${date}. Check that the log still grows and that runs finish.`,
  );
}

function worseningNotice({ day, date, since }) {
  if (date !== data.dates.at(-1).date) return null;
  const { model } = day.answer;
  const move = changesSince(since, model)?.models[model];
  return move?.is_clearly_worse && { ...doubt(move.lead), section: "change", choices: { explained: model } };
}

function notices(view) {
  const all = [...(view.day?.notices ?? []), worseningNotice(view), ageNotice(view.date)]
    .filter(Boolean)
    .sort((a, b) => TONES.indexOf(a.tone) - TONES.indexOf(b.tone));
  function line({ tone, text, section, date, choices = date && { date }, command: toRun }) {
    const words = section ? link(section, choices, message(text)) : message(text);
    return h(`li.${tone}`, null, words, toRun && command(toRun));
  }
  return h("aside", { id: "notices" }, h("h2", null, "Before you rely on it"), h("ul.notices", null, all.map(line)));
}

function standings(view) {
  const { day, date, metric, run, order, estimateOf, orderBy } = view;
  const onMetric = model => estimateOf(metric, model);
  const isMain = metric === run.metric;
  const showsReward = isMain && orderBy(REWARD).length > 0;
  const rows = isMain ? order.filter(onMetric) : orderBy(metric);
  const yardstick =
    rows.find(model => model === "popular") ?? rows.find(model => isBaseline(model) && model !== "random");
  const lift = model => (model === yardstick ? null : onMetric(model)[0] / onMetric(yardstick)[0] - 1);
  const isSuspect = model => day?.leaks.some(leak => leak.suspected && leak.model === model);
  const ties = Object.entries((isMain && day?.ties) || {});
  const baselines = rows.filter(isBaseline).map(model => [h("b", null, model), ` (${models.get(model).baseline})`]);
  return h(
    "div",
    { id: "standings" },
    table(
      `Standings on ${date}, with 95% intervals`,
      [
        column(
          "Model",
          model => model,
          model => [name(model), isSuspect(model) && [" ", tag("fault", "suspected leak")]],
          "text",
        ),
        showsReward && bars("Estimated reward", model => estimateOf(REWARD, model), rows),
        bars(metric, onMetric, rows),
        onMetric(yardstick)?.[0] > 0 && !showsReward && column(`Lift over ${yardstick}`, lift, change),
      ],
      rows,
    ) ?? empty(`${metric} was not measured on this date.`),
    h(
      "ul.note",
      null,
      rows.length > 0 && (showsReward || !isMain) && h("li", null, orderRule(view)),
      showsReward && meaning("Estimated reward", data.metrics[REWARD].meaning),
      meaning(metric, data.metrics[metric].meaning),
      baselines.length > 0 &&
        h(
          "li",
          null,
          "The baselines to beat: ",
          baselines.map((baseline, place) => [place && ", ", baseline]),
          ".",
        ),
      ties.map(([model, range]) =>
        h(
          "li",
          null,
          h("b", null, model),
          ` has tied scores. Their order could put it anywhere from ${span(...range)}.`,
        ),
      ),
    ),
  );
}

function orderRule({ day, metric, run }) {
  if (metric !== run.metric)
    return `The table is ordered by ${metric}. The answer above does not depend on this choice.`;
  if (!day?.answer.reward_counts) return `The table is ordered by ${metric} alone.`;
  return `The table is in the answer's order: a clear gap in reward decides, and otherwise ${metric} does.`;
}
