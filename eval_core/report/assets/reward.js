// The section on the estimated reward, and the position curve that it rests on.

function reward({ day, date }) {
  if (!day?.rewards.length) return null;
  const rows = new Map(day.rewards.map(row => [row.model, row]));
  const names = [...rows.keys()];
  const { k, requests } = day.rewards[0];
  const advice = [...new Set(day.rewards.map(row => row.advice).filter(Boolean))];
  const hasCurves = day.rewards.some(row => row.curve_low != null);
  const range = row => (row.curve_low == null ? null : `${figure(row.curve_low)} to ${figure(row.curve_high)}`);
  return [
    table(
      `${capital(REWARD)}, ${date}`,
      [
        modelColumn(),
        bars("Reward", model => ["value", "low", "high"].map(key => rows.get(model)[key]), names),
        column(
          "Support",
          model => rows.get(model).support,
          value => decimals(value, 2),
        ),
        column("Effective size", model => rows.get(model).effective_size, count),
        hasCurves && words("Under other curves", model => range(rows.get(model))),
      ],
      names,
    ),
    paragraph(
      "note",
      `For the top ${k}, from ${count(requests)} requests, with 95% intervals. Support is the share of a model's lists that the log could show.`,
      hasCurves && " The position curve is unknown, so the last column tries curves from flat to steep.",
      advice.length > 0 && " Where there is no value, the range and the hatched bar are bounds.",
    ),
    advice.map(text =>
      paragraph(
        "finding",
        names.filter(model => rows.get(model).advice === text).map(model => [name(model), " "]),
        text,
      ),
    ),
    positionCurve(day.curve, date),
  ];
}

function positionCurve({ source, notes, requests, measured, assumed }, date) {
  const findings = notes.map(note => paragraph("finding", note));
  if (!measured.length) return findings;
  const points = measured.map((_, place) => ({ x: place, tick: String(place + 1), label: `Position ${place + 1}` }));
  const series = new Map([
    [MEASURED, measured.map(figures => (figures[0] == null ? null : figures))],
    ["assumed curve", assumed.map(value => [value])],
  ]);
  const names = [...series.keys()];
  const title = "How often each position is looked at, beside the first";
  return [
    findings,
    captioned(
      title,
      lineChart(title, points, curve => series.get(curve), names),
    ),
    paragraph(
      "note",
      `Measured on ${count(requests)} shuffled requests, with 95% intervals. `,
      source === "measured"
        ? "The rewards rest on it, and their intervals include its error."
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
