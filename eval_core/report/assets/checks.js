// The sections on how far the results can be trusted.

function leaks({ day, date }) {
  return (
    day?.leaks.length > 0 &&
    day.leaks.map(leak => [
      paragraph("finding", leak.message),
      table(
        `Hits of ${leak.model} by day of the window from ${date}`,
        [
          column("Day", row => row.day + 1, count),
          column("Relevant items", row => row.pairs, count),
          column("Hits", row => row.hits, count),
          column("Expected", row => row.expected, count),
          column(
            "Hits per expected hit",
            row => (row.expected ? row.hits / row.expected : null),
            value => decimals(value, 2),
          ),
        ],
        leak.days,
      ),
    ])
  );
}

function verdicts() {
  if (!data.verdicts.length) return empty("None yet. Ask for one with", "nightrank gate MODEL --baseline MODEL");
  const trained = (role, time) => time && ` The ${role} was trained until ${moment(time)}.`;
  return [
    data.verdicts.map(row =>
      h(
        "article.verdict",
        null,
        h("div", null, tag({ pass: "sound", inconclusive: "doubt" }[row.verdict] ?? "fault", row.verdict)),
        h(
          "div",
          null,
          h(
            "h3",
            null,
            name(row.model),
            h("span.quiet", null, ` ${row.may_ship ? "may" : "may not"} replace `),
            name(row.baseline),
          ),
          (row.reasons ?? ["The two could not be compared. To see why:"]).map(reason => paragraph("", reason)),
          row.reasons == null &&
            command(`nightrank sql "select reasons from verdicts where verdict_id = '${row.verdict_id}'"`),
          row.override && paragraph("", h("b", null, "Overridden: "), h("bdi", null, row.override)),
          h(
            "small",
            null,
            `Issued ${moment(row.issued_at)} UTC`,
            row.date && ` for ${row.date}`,
            row.users && `, on ${count(row.users)} users`,
            ".",
            trained("candidate", row.model_trained_until),
            trained("baseline", row.baseline_trained_until),
          ),
        ),
      ),
    ),
    data.verdicts[0].total > data.verdicts.length &&
      paragraph("note", `These are the newest of ${count(data.verdicts[0].total)}.`),
  ];
}

function quality({ day, date }) {
  if (!day) return null;
  const allCounts = day.quality.counts.map(([model, number, outOf, meaning, isNotable]) => ({
    model,
    number,
    outOf,
    meaning,
    isNotable,
  }));
  const countTable = (title, rows) =>
    table(
      `${title}, ${date}`,
      [
        column(
          "Of",
          row => row.model ?? "the data",
          whose => (whose === "the data" ? whose : name(whose)),
          "text",
        ),
        column("Count", row => row.number, count),
        column("Share", row => (row.outOf ? row.number / row.outOf : null), percent),
        words("What", row => row.meaning),
      ],
      rows,
    );
  return [
    countTable(
      "Counts worth a look",
      allCounts.filter(row => row.isNotable),
    ),
    table(
      `Models, ${date}`,
      [
        modelColumn(row => row.model),
        words("Output", row => row.kind ?? "refused"),
        words("Trained until, UTC", row => row.trained && moment(row.trained)),
      ],
      day.quality.models,
    ),
    folded(`All ${allCounts.length} counts`, countTable("All counts", allCounts)),
  ];
}
