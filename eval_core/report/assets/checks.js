// The sections on how far the results can be trusted.

function leaks({ day, date }) {
  return (
    day?.leaks.length > 0 &&
    day.leaks.map(leak => [
      paragraph("finding", message(leak.message)),
      table(
        `Hits of ${leak.model} by day of the window from ${date}`,
        [
          column("Day", row => row.day + 1, count),
          column("Relevant items", row => row.pairs, count),
          column("Hits", row => row.hits, count),
          column("Expected hits", row => row.expected, count),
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
  if (!data.verdicts.length)
    return empty("The gate has issued no verdict yet. Ask for a verdict with", "nightrank gate MODEL --baseline MODEL");
  const trained = (role, time) => time && prose(` The ${role} was trained until ${moment(time)}.`);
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
          (row.reasons ?? ["The two models could not be compared. To see why, run:"]).map(reason =>
            paragraph("", message(reason)),
          ),
          row.reasons == null &&
            command(
              `nightrank sql "select unnest(reasons) as reason from verdicts where verdict_id = '${row.verdict_id}'"`,
            ),
          row.override && paragraph("", h("b", null, "Overridden: "), h("bdi", null, row.override)),
          h(
            "small",
            null,
            `Issued ${moment(row.issued_at)} UTC`,
            row.date && ` for ${row.date}`,
            row.users && `, on ${counted(row.users, "user")}`,
            ".",
            trained("candidate", row.model_trained_until),
            trained("baseline", row.baseline_trained_until),
          ),
        ),
      ),
    ),
    data.verdicts[0].total > data.verdicts.length &&
      paragraph("note", `These are the newest of ${count(data.verdicts[0].total)} verdicts.`),
  ];
}

function quality({ day, date, order }) {
  if (!day) return null;
  const allCounts = day.quality.counts.map(([model, number, outOf, meaning, isNotable]) => ({
    model,
    number,
    outOf,
    meaning,
    isNotable,
  }));
  // What concerns no model comes first.
  const inOrder = rows => rows.toSorted((a, b) => order.indexOf(a.model) - order.indexOf(b.model));
  const countTable = (title, rows) =>
    table(
      `${title}, ${date}`,
      [
        column(
          "Concerns",
          row => row.model ?? "the data",
          whose => (whose === "the data" ? whose : name(whose)),
          "text",
        ),
        column("Count", row => row.number, count),
        column("Share", row => (row.outOf ? row.number / row.outOf : null), percent),
        column("What is counted", row => row.meaning, message, "text"),
      ],
      inOrder(rows),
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
      inOrder(day.quality.models),
    ),
    folded(`All ${allCounts.length} counts`, countTable("All counts", allCounts)),
  ];
}
