// The section "Why it moved".

// A model that joined later, or a new definition, shortens the span.
const changesSince = (since, model) => data.changes.find(period => period.since >= since && period.models[model]);

function moved({ since }) {
  if (data.dates.length < 2) return null;
  const last = data.dates.at(-1);
  const { order } = data.days[last.date].answer;
  const names = order.filter(model => model !== "random" && changesSince(since, model));
  if (!names.length) return empty("No earlier date of the trend was measured in the same way as the last date.");
  const bestModel = names.find(model => !isBaseline(model)) ?? names[0];
  const model = names.includes(state.explained) ? state.explained : bestModel;
  const { since: start, models: moves } = changesSince(since, model);
  const move = moves[model];
  const hasAges = Object.values(moves).some(row => row.ages.some(Boolean));
  return [
    controls(picker("Explain", names, model, choose("explained"))),
    paragraph("finding.cause", move.lead),
    paragraph("evidence", [move.summary, move.evidence].filter(Boolean).join(" ")),
    paragraph("note.ruled-out", [move.ruled_out, ...move.context].filter(Boolean).join(" ")),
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
      order.filter(row => moves[row]),
    ),
    move.segments.length > 0 && folded("By segment", movedSegments(model, move)),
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
        paragraph("note", `Each value is the part of ${last.metric} that the model earned on that item.`),
      ),
    paragraph("note", data.alert),
  ];
}

function movedSegments(model, { segments, dimension, before, after }) {
  const total = {
    segment: "All users",
    share_before: 1,
    share_after: 1,
    value_before: before,
    value_after: after,
    within: sum(segments.map(row => row.within)),
    mix: sum(segments.map(row => row.mix)),
  };
  const beforeAndAfter = (title, key, format) =>
    ["before", "after"].map(end => column(`${title} ${end}`, row => row[`${key}_${end}`], format));
  return [
    table(
      `The change in ${model} by ${dimension}`,
      [
        words("Segment", row => row.segment),
        ...beforeAndAfter("Share", "share", percent),
        ...beforeAndAfter("Value", "value", figure),
        column("Within", row => row.within, shift),
        column("Mix", row => row.mix, shift),
        column("Total", row => row.within + row.mix, shift),
      ],
      [...segments, total],
      row => row === total && "total",
    ),
    paragraph(
      "note",
      "“Within” comes from the model doing better or worse in a segment, and “Mix” from the segment growing or shrinking. The totals add up to the change.",
      segments.some(row => row.share_before == null || row.share_after == null) &&
        ` A segment has no share on a date when it had fewer than ${data.least_users} users. Those count among the other users.`,
    ),
  ];
}
