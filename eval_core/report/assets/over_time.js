// The sections on change over time.

function trend({ metric, date, since, starts }) {
  if (data.dates.length < 2)
    return empty("A trend needs two dates. Fill in earlier ones with", "nightrank run --date FIRST --until LAST");
  const first = data.dates.findIndex(run => run.date === since);
  const runs = data.dates.slice(first);
  const series = model => data.history[metric][model]?.slice(first);
  const names = ranked(model => series(model)?.findLast(Boolean)?.[0], metric);
  const tick = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
  const points = runs.map(run => ({
    x: Date.parse(run.date),
    tick: tick.format(Date.parse(run.date)),
    hollow: run.provisional,
    era: run.definition,
    label: run.date + (run.provisional ? ", provisional" : ""),
  }));
  const cursor = Math.max(
    0,
    runs.findIndex(run => run.date === date),
  );
  return [
    h("div.controls", null, picker("Since", starts, since, choose("since"))),
    names.length
      ? lineChart(`${metric} by date`, points, series, names, cursor)
      : empty(`${metric} was not measured on these dates.`),
    paragraph(
      "note",
      `${metric} with its 95% interval. Point at the chart, or use the arrow keys, to read a date. Press a name to single it out.`,
      runs.some(run => run.provisional) && " A hollow point is provisional.",
      new Set(runs.map(run => run.definition)).size > 1 &&
        " Lines break where the definition changed: do not compare across a break.",
    ),
    names.length > 0 &&
      folded(
        "The values",
        table(
          `${metric} by date`,
          [
            words("Date", place => runs[place].date),
            ...names.map(model =>
              estimate(model, place => data.history[metric][model][first + place], { head: name(model) }),
            ),
          ],
          [...runs.keys()].reverse(),
        ),
      ),
  ];
}

// A model that joined later, or a new definition, shortens the span.
const changesSince = (since, model) => data.changes.find(period => period.since >= since && period.models[model]);

function moved({ since }) {
  const last = data.dates.at(-1);
  const names = [...models.keys()].filter(model => model !== "random" && changesSince(since, model));
  if (!names.length)
    return data.dates.length > 1 && empty("This needs an earlier date in the span that was measured in the same way.");
  const best = data.days[last.date].answer.model;
  const model = [state.moved, isBaseline(best) ? null : best, ...names].find(wanted => names.includes(wanted));
  const { since: start, models: moves } = changesSince(since, model);
  const move = moves[model];
  const beforeAndAfter = (title, key, format) =>
    ["before", "after"].map(end => column(`${title} ${end}`, row => row[`${key}_${end}`], format));
  const hasAges = Object.values(moves).some(row => row.ages.some(Boolean));
  return [
    h("div.controls", null, picker("Explain", names, model, choose("moved"))),
    paragraph("finding", move.headline),
    bullets(move.causes),
    table(
      `${last.metric} of every model`,
      [
        modelColumn(),
        column(start, row => moves[row].before, figure),
        column(last.date, row => moves[row].after, figure),
        column("Change", row => (moves[row].before ? moves[row].after / moves[row].before - 1 : null), change),
        ...["before", "after"].map(
          (end, side) => hasAges && column(`Age in days ${end}`, row => moves[row].ages[side], count),
        ),
      ],
      ranked(row => moves[row]?.after),
    ),
    move.segments.length > 0 &&
      folded(
        "By segment",
        table(
          `The segments that moved ${model} most`,
          [
            words("Segment", row => row.segment),
            ...beforeAndAfter("Share", "share", percent),
            ...beforeAndAfter("Value", "value", figure),
            column("Within", row => row.within, shift),
            column("Mix", row => row.mix, shift),
          ],
          move.segments,
        ),
        paragraph(
          "note",
          "Within is a segment doing better or worse. Mix is it growing or shrinking. Over all segments, the two add up to the change.",
        ),
      ),
    move.items.length > 0 &&
      folded(
        "By item",
        table(
          `The items that moved ${model} most`,
          [
            itemColumn(
              row => row.item_id,
              row => row.title,
            ),
            column(start, row => row.before, figure),
            column(last.date, row => row.after, figure),
            column("Change", row => row.after - row.before, shift),
          ],
          move.items,
        ),
        paragraph("note", `Each item's share of ${last.metric}.`),
      ),
    paragraph("note", data.alert),
  ];
}
