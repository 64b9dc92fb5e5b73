// The section on the estimated reward, and the position curve that it rests on.

function reward({ day, date, order }) {
  if (!day?.rewards) return null;
  const { k, requests, models: rows } = day.rewards;
  const names = order.filter(model => rows[model]);
  const advice = [...new Set(names.map(model => rows[model].advice).filter(Boolean))];
  const hasCurves = names.some(model => rows[model].curve_low != null);
  const range = row => (row.curve_low == null ? null : `${figure(row.curve_low)} to ${figure(row.curve_high)}`);
  return [
    table(
      `${capital(REWARD)}, ${date}`,
      [
        modelColumn(),
        bars("Reward", model => ["value", "low", "high"].map(key => rows[model][key]), names),
        column("Support", model => rows[model].support, percent),
        column("Effective size", model => rows[model].effective_size, count),
        hasCurves && words("Under other curves", model => range(rows[model])),
      ],
      names,
    ),
    paragraph(
      "note",
      `The estimates are for the top ${k}, from ${counted(requests, "request")}, with 95% intervals. `,
      "Support is the share of a model's lists that the logged system could have shown. It is estimated, so it can exceed 100%. ",
      "The effective size is the number of equally weighted rewards that the estimate is worth.",
      hasCurves &&
        " The position curve is unknown, so the last column gives the range under curves from flat to steep.",
      advice.length > 0 && " Where there is no value, the range and the hatched bar are bounds.",
    ),
    advice.map(text =>
      paragraph(
        "finding",
        names.filter(model => rows[model].advice === text).map(model => [name(model), " "]),
        message(text),
      ),
    ),
    positionCurve(day.curve, date),
  ];
}

function positionCurve({ source, notes, requests, measured, assumed }, date) {
  const findings = notes.map(note => paragraph("finding", message(note)));
  if (!measured.length) return findings;
  const points = measured.map((_, place) => ({ x: place, tick: String(place + 1), label: `Position ${place + 1}` }));
  const series = new Map([
    [MEASURED, measured.map(figures => (figures[0] == null ? null : figures))],
    ["assumed curve", assumed.map(value => [value])],
  ]);
  const names = [...series.keys()];
  const title = "How often each position is looked at, relative to the first";
  return [
    findings,
    captioned(
      title,
      lineChart(title, points, curve => series.get(curve), names),
    ),
    paragraph(
      "note",
      `The curve is measured on ${counted(requests, "shuffled request")}, with 95% intervals. `,
      source === "measured"
        ? "The rewards rest on the measured curve, and their intervals include its error."
        : `The rewards rest on the ${source} curve.`,
    ),
    folded(
      "The values",
      table(
        `Position curve, ${date}`,
        [
          column("Position", place => place + 1, count),
          ...names.map(curve => estimate(capital(curve), place => series.get(curve)[place])),
        ],
        [...measured.keys()],
      ),
    ),
  ];
}
