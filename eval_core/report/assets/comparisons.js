// The sections that compare models on one date.

function versus({ day, date, run, estimateOf, orderBy }) {
  if (!day?.pairs.length) return null;
  const names = orderBy(run.metric).filter(model => findPair(day, model));
  const [model, other] = new Set(
    [...(state.pair ?? []), ...(day.answer.pair ?? []), ...names].filter(wanted => names.includes(wanted)),
  );
  const pair = findPair(day, model, other);
  const isTurned = pair.models[0] !== model;
  const sign = isTurned ? -1 : 1;
  const turn = ([gap, low, high]) =>
    (isTurned ? [gap, high, low] : [gap, low, high]).map(value => value && sign * value);
  const gapTable = (title, first, rows, valueOf, gapOf) =>
    table(
      `${model} against ${other} by ${title}, ${date}`,
      [
        first,
        ...[model, other].map(side => ({ ...column(side, row => valueOf(row, side)?.[0], figure), head: name(side) })),
        estimate("Gap", row => turn(gapOf(row)), { format: shift }),
        column("Clearly better", row => gapOf(row)[3], name, "text"),
      ],
      rows.filter(gapOf),
    );
  const { rows: segments, estimates } = day.segments;
  const items = pair.items.map(([id, title, chosen, firstHits, secondHits, gap]) => ({
    id,
    title,
    chosen,
    hits: isTurned ? [secondHits, firstHits] : [firstHits, secondHits],
    gap: sign * gap,
  }));
  return [
    h(
      "div.controls",
      null,
      picker("Model", names, model, chosen => choose("pair")([chosen, chosen === other ? model : other])),
      picker("Against", names, other, chosen => choose("pair")([chosen === model ? other : model, chosen])),
    ),
    paragraph("finding", pair.gap),
    bullets([...pair.reasons, pair.overlap].filter(Boolean)),
    gapTable(
      "metric",
      words("Metric", metric => metric),
      Object.keys(pair.metrics),
      estimateOf,
      metric => pair.metrics[metric],
    ),
    table(
      `The items behind the gap in ${run.metric}`,
      [
        itemColumn(
          item => item.id,
          item => item.title,
        ),
        column("Times chosen", item => item.chosen, count),
        ...[model, other].map((finder, side) => column(`Found by ${finder}`, item => item.hits[side], count)),
        column("Gap", item => item.gap, shift),
      ],
      isTurned ? items.toReversed() : items,
    ),
    Object.keys(pair.segments).length > 0 &&
      folded(
        `The gap in ${run.metric} by segment`,
        gapTable(
          "segment",
          words("Segment", place => segments[place].name),
          [...segments.keys()],
          (place, side) => estimates[run.metric][side]?.[place],
          place => pair.segments[segments[place].key],
        ),
      ),
  ];
}

function segments({ day, date, metric, run, orderBy }) {
  if (!day) return null;
  const { rows, estimates, upsets, left_out } = day.segments;
  const FOLD = 20; // as in page.css
  if (!rows.length) return empty("This date has no segments: they are off, or each has too few users.");
  const dimension = place => rows[place]?.key.split("=")[0];
  function bySegment(measure) {
    const values = estimates[measure];
    const shown = orderBy(run.metric).filter(model => values[model]);
    const value = (model, place) => values[model]?.[place]?.[0];
    const places = [...rows.keys()].filter(place => shown.some(model => value(model, place) != null));
    const top = Math.max(...shown.flatMap(model => places.map(place => value(model, place) ?? 0)), 1e-12);
    const whole = table(
      `${measure} by segment, ${date}`,
      [
        words("Segment", place => rows[place].name),
        column("Users", place => rows[place].users, count),
        ...shown.map(model =>
          estimate(model, place => values[model][place], {
            head: name(model),
            isBest: place => leads(model, rival => value(rival, place), measure),
            tint: place => `--tint: ${(value(model, place) ?? 0) / top}`,
          }),
        ),
      ],
      places,
      place => dimension(place) !== dimension(place + 1) && "last",
    );
    return places.length > FOLD
      ? h(
          "div.long-table",
          null,
          whole,
          h("label", null, h("input", { type: "checkbox" }), `Show all ${places.length}`),
        )
      : whole;
  }
  return [
    bullets(upsets),
    estimates[metric] ? bySegment(metric) : empty(`${metric} is not measured by segment.`),
    paragraph(
      "note",
      "Each row's best value is in bold, and the small figures are 95% intervals. ",
      "A segment of items is scored as if only those were relevant.",
      left_out > 0 && ` ${count(left_out)} smaller segments are in this date's own report.`,
    ),
    Object.keys(estimates)
      .filter(measure => !data.history[measure])
      .map(bySegment), // such as exposure, which has no overall value
  ];
}

function everyMetric({ date, run, estimateOf, metrics, orderBy }) {
  const isBest = metric => model => leads(model, rival => estimateOf(metric, rival)?.[0], metric);
  const metricTable = (title, group) =>
    table(
      `${title}, ${date}`,
      [
        modelColumn(),
        ...group.map(metric => estimate(metric, model => estimateOf(metric, model), { isBest: isBest(metric) })),
      ],
      orderBy(run.metric).filter(model => group.some(metric => estimateOf(metric, model))),
    );
  return [
    metricTable(
      "Accuracy",
      metrics.filter(metric => metric !== REWARD && data.metrics[metric].is_accuracy),
    ),
    metricTable(
      "What the lists hold",
      metrics.filter(metric => !data.metrics[metric].is_accuracy),
    ),
    folded(
      "What they mean",
      h(
        "ul.note",
        null,
        metrics.map(metric => meaning(metric, data.metrics[metric].meaning)),
      ),
    ),
  ];
}

function byK({ day, date }) {
  const { cutoffs, estimates } = day?.by_k ?? {};
  if (!cutoffs?.length) return null;
  const cursor = Math.max(0, cutoffs.indexOf(10));
  const names = ranked(model => estimates[model] && (estimates[model][cursor]?.[0] ?? 0));
  const points = cutoffs.map(k => ({ x: Math.log(k), tick: String(k), label: `Top ${k}` }));
  return [
    lineChart("NDCG by length of list", points, model => estimates[model], names, cursor),
    folded(
      "The values",
      table(
        `NDCG by length of list, ${date}`,
        [
          column("Length", place => cutoffs[place], count),
          ...names.map(model => estimate(model, place => estimates[model][place], { head: name(model) })),
        ],
        [...cutoffs.keys()],
      ),
    ),
  ];
}

function sampled({ day, date, run, estimateOf }) {
  return (
    day?.sampled.length > 0 &&
    day.sampled.map(({ candidates, reversals, estimates }) => {
      const rows = ranked(model => estimates[model] && (estimateOf(run.metric, model)?.[0] ?? -1));
      return [
        bullets(reversals.slice(0, 2)),
        reversals.length > 2 && folded("More reversals", bullets(reversals.slice(2))),
        table(
          `${run.metric} among ${candidates}, ${date}`,
          [
            modelColumn(),
            bars("Full catalogue", model => estimateOf(run.metric, model)?.slice(0, 1), rows, { ends: [] }),
            bars("Sampled", model => estimates[model], rows, { ends: ["at worst", "at best"] }),
          ],
          rows,
        ),
        rows.some(model => estimates[model].length > 1) &&
          paragraph(
            "note",
            "A list says nothing of the items that it leaves out, so its model could get anything in the range shown. Only that range counts towards a reversal.",
          ),
      ];
    })
  );
}
