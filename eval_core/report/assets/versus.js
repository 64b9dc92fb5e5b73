// The section "Head to head".

const findPair = (day, ...names) => day.pairs.find(pair => names.every(model => pair.models.includes(model)));

function versus({ day, date, run, order, estimateOf }) {
  if (!day?.pairs.length) return null;
  const names = order.filter(model => findPair(day, model));
  const [model, other] = new Set(
    [...(state.pair ?? []), ...day.answer.rivals, ...names].filter(wanted => names.includes(wanted)),
  );
  const pair = findPair(day, model, other);
  const isTurned = pair.models[0] !== model;
  const sign = isTurned ? -1 : 1;
  const turn = ([gap, low, high]) =>
    (isTurned ? [gap, high, low] : [gap, low, high]).map(value => value && sign * value);

  function gapTable(title, first, allRows, { metricOf, valueOf, gapOf }) {
    const rows = allRows.filter(gapOf);
    const mark = row => markOf(metricOf(row), gapOf(row));
    const winner = row => gapOf(row)[3];
    const noWinner = row => (hasBetterEnd(metricOf(row)) ? `neither${mark(row)}` : null);
    const better = column("Clearly better", row => winner(row) ?? noWinner(row), null, "text");
    return [
      table(
        `${model} against ${other} by ${title}, ${date}`,
        [
          first,
          ...[model, other].map(side =>
            headed(
              side,
              column(side, row => valueOf(row, side)?.[0], figure),
            ),
          ),
          estimate("Gap", row => turn(gapOf(row)), { format: shift }),
          { ...better, cell: row => (winner(row) ? name(winner(row)) : (noWinner(row) ?? "–")) },
        ],
        rows,
      ),
      Object.entries(FOOTNOTES).map(
        ([symbol, text]) => rows.some(row => mark(row) === symbol) && paragraph("note", `${symbol} ${text}`),
      ),
    ];
  }

  const { rows: segments, estimates } = day.segments;
  const items = pair.items.map(([id, title, chosen, firstHits, secondHits, gap]) => ({
    id,
    title,
    chosen,
    hits: isTurned ? [secondHits, firstHits] : [firstHits, secondHits],
    gap: sign * gap,
  }));
  return [
    controls(
      picker("Model", names, model, chosen => choose("pair")([chosen, chosen === other ? model : other])),
      picker("Against", names, other, chosen => choose("pair")([chosen === model ? other : model, chosen])),
    ),
    paragraph("finding", pair.gap),
    bullets([...pair.reasons, pair.overlap].filter(Boolean)),
    gapTable(
      "metric",
      words("Metric", metric => metric),
      Object.keys(pair.metrics),
      {
        metricOf: metric => metric,
        valueOf: estimateOf,
        gapOf: metric => pair.metrics[metric],
      },
    ),
    table(
      `The items behind the gap in ${run.metric}`,
      [
        itemColumn(
          item => item.id,
          item => item.title,
        ),
        column("Times chosen", item => item.chosen, count),
        ...[model, other].map((finder, side) =>
          headed(
            finder,
            column(`Found by ${finder}`, item => item.hits[side], count),
            "Found by ",
          ),
        ),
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
          {
            metricOf: () => run.metric,
            valueOf: (place, side) => estimates[run.metric][side]?.[place],
            gapOf: place => pair.segments[segments[place].key],
          },
        ),
      ),
  ];
}

// Why a gap has no winner although its interval excludes 0.
const FOOTNOTES = {
  "*": "The interval excludes 0, but it is for this pair alone. Among many pairs of models, some gaps look clear by chance. Holm's correction allows for that, and after the correction this gap is not clear.",
  "†": "The interval excludes 0 under the default position curve, but another plausible curve reverses the gap.",
};

function markOf(metric, [, low, high, winner]) {
  const excludesZero = low > 1e-12 || high < -1e-12;
  if (winner || !excludesZero || !hasBetterEnd(metric)) return "";
  return metric === REWARD ? "†" : "*";
}
