// The section on models of two stages.

const SOURCE_NAMES = new Map([
  ["(all)", "All sources"],
  ["(other)", "In no source"],
]);

function stages({ day, date }) {
  return (
    day?.stages.length > 0 &&
    day.stages.map(({ model, headline, scope, sources }) => [
      paragraph("finding", name(model), ": ", headline),
      table(
        `Sources of ${model}, ${date}`,
        [
          words("Source", row => SOURCE_NAMES.get(row.source) ?? row.source),
          column("Recall", row => row.recall, percent),
          column("Found by this source alone", row => row.unique_recall, percent),
          column("Ceiling", row => row.ceiling, figure),
          column("Ceiling without this source", row => row.ceiling_without, figure),
        ],
        sources,
      ),
      paragraph("note", scope),
    ])
  );
}
