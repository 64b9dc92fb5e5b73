// The sections under the answer. Each turns a view into its content, or into nothing if it has none to show.

function leaks({ day, date }) {
  return day?.leaks.length > 0 && day.leaks.map(leak => [
    paragraph("finding", leak.message),
    table(`Hits of ${leak.model} by day of the window from ${date}`, [
      column("Day", row => row.day + 1, count), column("Relevant items", row => row.pairs, count),
      column("Hits", row => row.hits, count), column("Expected", row => row.expected, count),
      column("Hits per expected hit", row => (row.expected ? row.hits / row.expected : null), value => decimals(value, 2)),
    ], leak.days)]);
}

function trend({ metric, date, since, starts }) {
  if (data.dates.length < 2) return empty("A trend needs two dates. Fill in earlier ones with", "nightrank run --date FIRST --until LAST");
  const first = data.dates.findIndex(run => run.date === since), runs = data.dates.slice(first);
  const series = model => data.history[metric][model]?.slice(first);
  const names = ranked(model => series(model)?.findLast(Boolean)?.[0], metric);
  const tick = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
  const points = runs.map(run => ({
    x: Date.parse(run.date), tick: tick.format(Date.parse(run.date)), hollow: run.provisional, era: run.definition,
    label: run.date + (run.provisional ? ", provisional" : ""),
  }));
  const cursor = Math.max(0, runs.findIndex(run => run.date === date));
  return [
    h("div.controls", null, picker("Since", starts, since, choose("since"))),
    names.length ? lineChart(`${metric} by date`, points, series, names, cursor) : empty(`${metric} was not measured on these dates.`),
    paragraph("note", `${metric} with its 95% interval. Point at the chart, or use the arrow keys, to read a date. Press a name to single it out.`,
      runs.some(run => run.provisional) && " A hollow point is provisional.",
      new Set(runs.map(run => run.definition)).size > 1 && " Lines break where the definition changed: do not compare across a break."),
    names.length > 0 && folded("The values", table(`${metric} by date`, [
      words("Date", at => runs[at].date), ...names.map(model => estimate(model, at => data.history[metric][model][first + at], { head: name(model) })),
    ], [...runs.keys()].reverse())),
  ];
}

// A model that joined later, or a new definition, shortens the span.
const changesSince = (since, model) => data.changes.find(own => own.since >= since && own.models[model]);

function moved({ since }) {
  const last = data.dates.at(-1);
  const names = [...models.keys()].filter(model => model !== "random" && changesSince(since, model));
  if (!names.length) return data.dates.length > 1 && empty("This needs an earlier date in the span that was measured in the same way.");
  const best = data.days[last.date].answer.model;
  const model = [state.moved, isBaseline(best) ? null : best, ...names].find(own => names.includes(own));
  const { since: start, models: all } = changesSince(since, model), own = all[model];
  const pair = (title, key, format) => ["before", "after"].map(end => column(`${title} ${end}`, row => row[`${key}_${end}`], format));
  const hasAges = Object.values(all).some(row => row.ages.some(Boolean));
  return [
    h("div.controls", null, picker("Explain", names, model, choose("moved"))),
    paragraph("finding", own.headline), bullets(own.causes),
    table(`${last.metric} of every model`, [
      modelColumn(), column(start, each => all[each].before, figure), column(last.date, each => all[each].after, figure),
      column("Change", each => (all[each].before ? all[each].after / all[each].before - 1 : null), change),
      ...["before", "after"].map((end, at) => hasAges && column(`Age in days ${end}`, each => all[each].ages[at], count)),
    ], ranked(each => all[each]?.after)),
    own.segments.length > 0 && folded("By segment", table(`The segments that moved ${model} most`, [
      words("Segment", row => row.segment), ...pair("Share", "share", percent), ...pair("Value", "value", figure),
      column("Within", row => row.within, shift), column("Mix", row => row.mix, shift),
    ], own.segments), paragraph("note", "Within is a segment doing better or worse. Mix is it growing or shrinking. Over all segments, the two add up to the change.")),
    own.items.length > 0 && folded("By item", table(`The items that moved ${model} most`, [
      itemColumn(row => row.item_id, row => row.title), column(start, row => row.before, figure),
      column(last.date, row => row.after, figure), column("Change", row => row.after - row.before, shift),
    ], own.items), paragraph("note", `Each item's share of ${last.metric}.`)),
    paragraph("note", data.alert),
  ];
}

const itemColumn = (id, title) => ({
  head: "Item", kind: "text", fields: [["Item", id], ["Title", title]],
  cell: row => [h("bdi", null, title(row) ?? id(row)), title(row) && [" ", h("small", null, id(row))]],
});

function versus({ day, date, run, at, orderBy }) {
  if (!day?.pairs.length) return null;
  const names = orderBy(run.metric).filter(model => findPair(day, model));
  const [model, other] = new Set([...state.pair ?? [], ...day.answer.pair ?? [], ...names].filter(own => names.includes(own)));
  const pair = findPair(day, model, other), isTurned = pair.models[0] !== model, sign = isTurned ? -1 : 1;
  const turn = ([gap, low, high]) => (isTurned ? [gap, high, low] : [gap, low, high]).map(value => value && sign * value);
  const gaps = (title, first, rows, valueOf, gapOf) => table(`${model} against ${other} by ${title}, ${date}`, [
    first, ...[model, other].map(own => ({ ...column(own, row => valueOf(row, own)?.[0], figure), head: name(own) })),
    estimate("Gap", row => turn(gapOf(row)), { format: shift }),
    column("Clearly better", row => gapOf(row)[3], name, "text"),
  ], rows.filter(gapOf));
  const { rows: segments, estimates } = day.segments, hits = own => (pair.models[0] === own ? 3 : 4);
  return [
    h("div.controls", null,
      picker("Model", names, model, own => choose("pair")([own, own === other ? model : other])),
      picker("Against", names, other, own => choose("pair")([own === model ? other : model, own]))),
    paragraph("finding", pair.gap), bullets([...pair.reasons, pair.overlap].filter(Boolean)),
    gaps("metric", words("Metric", own => own), Object.keys(pair.metrics), at, own => pair.metrics[own]),
    table(`The items behind the gap in ${run.metric}`, [
      itemColumn(row => row[0], row => row[1]), column("Times chosen", row => row[2], count),
      ...[model, other].map(own => column(`Found by ${own}`, row => row[hits(own)], count)),
      column("Gap", row => sign * row[5], shift),
    ], isTurned ? pair.items.toReversed() : pair.items),
    Object.keys(pair.segments).length > 0 && folded(`The gap in ${run.metric} by segment`,
      gaps("segment", words("Segment", place => segments[place].name), [...segments.keys()],
        (place, own) => estimates[run.metric][own]?.[place], place => pair.segments[segments[place].key])),
  ];
}

function segments({ day, date, metric, run, orderBy }) {
  if (!day) return null;
  const { rows, estimates, upsets, left_out } = day.segments, FOLD = 20; // as in page.css
  if (!rows.length) return empty("This date has no segments: they are off, or each has too few users.");
  const dimension = place => rows[place]?.key.split("=")[0];
  function bySegment(measure) {
    const values = estimates[measure], shown = orderBy(run.metric).filter(model => values[model]);
    const value = (model, place) => values[model]?.[place]?.[0];
    const places = [...rows.keys()].filter(place => shown.some(model => value(model, place) != null));
    const top = Math.max(...shown.flatMap(model => places.map(place => value(model, place) ?? 0)), 1e-12);
    const whole = table(`${measure} by segment, ${date}`, [
      words("Segment", place => rows[place].name), column("Users", place => rows[place].users, count),
      ...shown.map(model => estimate(model, place => values[model][place], {
        head: name(model),
        isBest: place => leads(model, each => value(each, place), measure),
        tint: place => `--tint: ${(value(model, place) ?? 0) / top}`,
      })),
    ], places, place => dimension(place) !== dimension(place + 1) && "last");
    return places.length > FOLD ? h("div.long-table", null, whole, h("label", null, h("input", { type: "checkbox" }), `Show all ${places.length}`)) : whole;
  }
  return [
    bullets(upsets),
    estimates[metric] ? bySegment(metric) : empty(`${metric} is not measured by segment.`),
    paragraph("note", "Each row's best value is in bold, and the small figures are 95% intervals. ",
      "A segment of items is scored as if only those were relevant.",
      left_out > 0 && ` ${count(left_out)} smaller segments are in this date's own report.`),
    Object.keys(estimates).filter(own => !data.history[own]).map(bySegment), // such as exposure, which has no overall value
  ];
}

function everyMetric({ date, run, at, metrics, orderBy }) {
  const isBest = metric => model => leads(model, own => at(metric, own)?.[0], metric);
  const part = (title, own) => table(`${title}, ${date}`, [
    modelColumn(), ...own.map(metric => estimate(metric, model => at(metric, model), { isBest: isBest(metric) })),
  ], orderBy(run.metric).filter(model => own.some(metric => at(metric, model))));
  return [
    part("Accuracy", metrics.filter(metric => metric !== REWARD && data.metrics[metric].is_accuracy)),
    part("What the lists hold", metrics.filter(metric => !data.metrics[metric].is_accuracy)),
    folded("What they mean", h("ul.note", null, metrics.map(metric => meaning(metric, data.metrics[metric].meaning)))),
  ];
}

function byK({ day, date }) {
  const { cutoffs, estimates } = day?.by_k ?? {};
  if (!cutoffs?.length) return null;
  const cursor = Math.max(0, cutoffs.indexOf(10)), names = ranked(model => estimates[model] && (estimates[model][cursor]?.[0] ?? 0));
  const points = cutoffs.map(k => ({ x: Math.log(k), tick: String(k), label: `Top ${k}` }));
  return [
    lineChart("NDCG by length of list", points, model => estimates[model], names, cursor),
    folded("The values", table(`NDCG by length of list, ${date}`, [
      column("Length", at => cutoffs[at], count), ...names.map(model => estimate(model, at => estimates[model][at], { head: name(model) })),
    ], [...cutoffs.keys()])),
  ];
}

function sampled({ day, date, run, at }) {
  return day?.sampled.length > 0 && day.sampled.map(({ candidates, reversals, estimates }) => {
    const rows = ranked(model => estimates[model] && (at(run.metric, model)?.[0] ?? -1));
    const sentences = reversals.map(own => own.sentence);
    return [
      bullets(sentences.slice(0, 2)), sentences.length > 2 && folded("More reversals", bullets(sentences.slice(2))),
      table(`${run.metric} among ${candidates}, ${date}`, [
        modelColumn(), bars("Full catalogue", model => at(run.metric, model)?.slice(0, 1), rows, { ends: [] }),
        bars("Sampled", model => estimates[model], rows, { ends: ["at worst", "at best"] }),
      ], rows),
      rows.some(model => estimates[model].length > 1) && paragraph("note",
        "A list says nothing of the items that it leaves out, so its model could get anything in the range shown. Only that range counts towards a reversal."),
    ];
  });
}

function reward({ day, date }) {
  if (!day?.rewards.length) return null;
  const rows = new Map(day.rewards.map(row => [row.model, row])), names = [...rows.keys()], { k, requests } = day.rewards[0];
  const advice = [...new Set(day.rewards.map(row => row.advice).filter(Boolean))];
  return [
    table(`${capital(REWARD)}, ${date}`, [
      modelColumn(), bars("Reward", model => ["value", "low", "high"].map(key => rows.get(model)[key]), names),
      column("Support", model => rows.get(model).support, value => decimals(value, 2)),
      column("Effective size", model => rows.get(model).effective_size, count),
    ], names),
    paragraph("note", `For the top ${k}, from ${count(requests)} requests, with 95% intervals. Support is the share of a model's lists that the log could show.`,
      advice.length > 0 && " Where there is no value, the range and the hatched bar are bounds."),
    advice.map(text => paragraph("finding", names.filter(model => rows.get(model).advice === text).map(model => [name(model), " "]), text)),
  ];
}

function verdicts() {
  if (!data.verdicts.length) return empty("None yet. Ask for one with", "nightrank gate MODEL --baseline MODEL");
  const trained = (role, time) => time && ` The ${role} was trained until ${moment(time)}.`;
  return [
    data.verdicts.map(row => h("article.verdict", null,
      h("div", null, tag({ pass: "sound", inconclusive: "doubt" }[row.verdict] ?? "fault", row.verdict)),
      h("div", null,
        h("h3", null, name(row.model), h("span.quiet", null, ` ${row.may_ship ? "may" : "may not"} replace `), name(row.baseline)),
        (row.reasons ?? ["The two could not be compared. To see why:"]).map(reason => paragraph("", reason)),
        row.reasons == null && command(`nightrank sql "select reasons from verdicts where verdict_id = '${row.verdict_id}'"`),
        row.override && paragraph("", h("b", null, "Overridden: "), h("bdi", null, row.override)),
        h("small", null, `Issued ${moment(row.issued_at)} UTC`, row.date && ` for ${row.date}`, row.users && `, on ${count(row.users)} users`, ".",
          trained("candidate", row.model_trained_until), trained("baseline", row.baseline_trained_until))))),
    data.verdicts[0].total > data.verdicts.length && paragraph("note", `These are the newest of ${count(data.verdicts[0].total)}.`),
  ];
}

function quality({ day, date }) {
  if (!day) return null;
  const counts = (title, rows) => table(`${title}, ${date}`, [
    column("Of", row => row[0] ?? "the data", own => (own === "the data" ? own : name(own)), "text"), column("Count", row => row[1], count),
    column("Share", row => (row[2] ? row[1] / row[2] : null), percent), words("What", row => row[3]),
  ], rows);
  return [
    counts("Counts worth a look", day.quality.counts.filter(row => row[4])),
    table(`Models, ${date}`, [
      modelColumn(row => row.model), words("Output", row => row.kind ?? "refused"),
      words("Trained until, UTC", row => row.trained && moment(row.trained)),
    ], day.quality.models),
    folded(`All ${day.quality.counts.length} counts`, counts("All counts", day.quality.counts)),
  ];
}

const SECTIONS = [
  ["leaks", "Suspected leak", leaks, "A model that was trained on the first days of the window finds their items far too often or, if it hides what it has seen, almost never."],
  ["trend", "Trend", trend, "How each model has done from date to date."],
  ["change", "Why it moved", moved, "The change in the main metric over the span of the trend."],
  ["versus", "Head to head", versus, "Where one model gains on another. A gap is the first less the second, with its 95% interval."],
  ["segments", "Segments", segments, "The results for groups of users, and for groups of the items that they chose."],
  ["metrics", "Every metric", everyMetric, "Over all users, with 95% intervals. The best value is in bold."],
  ["by-k", "List length", byK, "Whether the order of the models depends on how many items you show, by NDCG. A list earns nothing past its end."],
  ["sampled", "Sampling", sampled, "Ranking among a few sampled items flatters every model, and some more than others. The answer does not rest on it."],
  ["reward", "Reward", reward, "The log holds feedback only on what was shown. This estimate corrects for that."],
  ["verdicts", "Verdicts", verdicts, "The gate's decisions on whether a candidate may replace a baseline, the newest first."],
  ["quality", "Data quality", quality, "Whatever was dropped, merged, unserved or unknown is counted."],
];
