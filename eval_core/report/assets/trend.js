// The section "Trend".

function trend(view) {
  const { metric, date, since, starts, order } = view;
  if (data.dates.length < 2)
    return empty("A trend needs two dates. Evaluate earlier dates with", "nightrank run --date FIRST --until LAST");
  const first = data.dates.findIndex(run => run.date === since);
  const runs = data.dates.slice(first);
  const series = model => data.history[metric][model]?.slice(first);
  const names = order.filter(model => series(model)?.some(Boolean));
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
    controls(picker("Since", starts, since, choose("since"))),
    metric === view.run.metric && overruledLeader(view),
    names.length
      ? lineChart(`${metric} by date`, points, series, names, cursor)
      : empty(`${metric} was not measured on these dates.`),
    paragraph(
      "note",
      `The chart shows ${metric} with its 95% interval. `,
      h("span.hint", null, "Point at it, or use the arrow keys, to read a date. Press a name to single out its line."),
      runs.some(run => run.provisional) && " A hollow point is provisional.",
      new Set(runs.map(run => run.definition)).size > 1 &&
        " Lines break where a setting changed what the metric means. Do not compare values across a break.",
    ),
    names.length > 0 &&
      folded(
        "The values",
        table(
          `${metric} by date`,
          [
            words("Date", place => runs[place].date),
            ...names.map(model =>
              headed(
                model,
                estimate(model, place => data.history[metric][model][first + place]),
              ),
            ),
          ],
          [...runs.keys()].reverse(),
        ),
      ),
  ];
}
