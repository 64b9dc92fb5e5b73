// The first screen: the answer, the standings, and what to know before relying on them.

function answer(view) {
  const { day, date, run } = view;
  const { scope, model, title, evidence, details, advice } = day?.answer ?? {
    title: `Results for ${date}`,
    details: ["This page holds only the overall values of this date. For all of it, run:"],
  };
  const subject = title.startsWith(`${model} `) && h("bdi", { style: `${colour(model)}; color: var(--colour)` }, model);
  return h(
    "div",
    { id: "answer" },
    h(
      "div.lead",
      null,
      paragraph("scope", scope, run.provisional && [" ", tag("fault", "provisional")]),
      h(title.length > 44 ? "h1.long" : "h1", null, subject, title.slice(subject ? model.length : 0)),
      paragraph("lede", evidence),
      paragraph("quiet", details.join(" ")),
      !day && command(`nightrank report --date ${date}`),
      paragraph("advice", advice),
    ),
    h("div.asides", null, behindTheGap(view), notices(view)),
    standings(view),
  );
}

// The reasons behind a gap in the logged metric. They would muddle an answer that the reward decided.
function behindTheGap({ day }) {
  const { pair, winner_differs, by_reward } = day?.answer ?? {};
  const reasons = pair && (winner_differs || !by_reward) && findPair(day, ...pair)?.reasons;
  return (
    reasons?.length > 0 &&
    h(
      "aside",
      { id: "why" },
      h("h2", null, winner_differs ? "The winner differs between repeats and new items" : "Behind the gap"),
      bullets(reasons),
      h("a.more", { href: "#versus" }, "Compare the two"),
    )
  );
}

const findPair = (day, ...names) => day.pairs.find(pair => names.every(model => pair.models.includes(model)));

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

function notices({ day, date, since }) {
  const moved = date === data.dates.at(-1).date && changesSince(since, day.answer.model)?.models[day.answer.model];
  const fall = moved?.fell_clearly && { ...doubt(moved.headline), section: "change" };
  const all = [...(day?.notices ?? []), fall, ageNotice(date)]
    .filter(Boolean)
    .sort((a, b) => TONES.indexOf(a.tone) - TONES.indexOf(b.tone));
  return h(
    "aside",
    null,
    h("h2", null, "Before you rely on it"),
    h(
      "ul.notices",
      null,
      all.map(notice =>
        h(
          `li.${notice.tone}`,
          null,
          notice.section ? h("a", { href: `#${notice.section}` }, prose(notice.text)) : prose(notice.text),
          notice.command && command(notice.command),
        ),
      ),
    ),
  );
}

function standings({ day, date, metric, run, estimateOf, orderBy }) {
  const onMetric = model => estimateOf(metric, model);
  const order = orderBy(metric);
  const isMain = metric === run.metric;
  const byReward = day?.answer.by_reward && isMain;
  const rows = byReward ? [...new Set([...orderBy(REWARD), ...order])] : order;
  const yardstick =
    order.find(model => model === "popular") ?? order.find(model => isBaseline(model) && model !== "random");
  const lift = model =>
    model !== yardstick && onMetric(model) ? onMetric(model)[0] / onMetric(yardstick)[0] - 1 : null;
  const isSuspect = model => day?.leaks.some(leak => leak.suspected && leak.model === model);
  const ties = Object.entries((isMain && day?.ties) || {});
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
        byReward && bars("Estimated reward", model => estimateOf(REWARD, model), rows),
        bars(metric, onMetric, rows),
        onMetric(yardstick)?.[0] > 0 && !byReward && column(`Against ${yardstick}`, lift, change),
      ],
      rows,
    ) ?? empty(`${metric} was not measured on this date.`),
    h(
      "ul.note",
      null,
      byReward && meaning("Estimated reward", data.metrics[REWARD].meaning),
      meaning(metric, data.metrics[metric].meaning),
      rows.some(isBaseline) &&
        h(
          "li",
          null,
          "The baselines to beat: ",
          rows
            .filter(isBaseline)
            .map((model, place) => [place && "; ", h("b", null, model), ` is ${models.get(model).baseline}`]),
          ".",
        ),
      ties.map(([model, range]) =>
        h("li", null, h("b", null, model), ` has tied scores, which allow ${span(...range)}.`),
      ),
    ),
  );
}
