// The sections that show all models on one date, each in the answer's order.

const FOLDED_AFTER = 20; // rows, as in page.css

// Bold marks a winner, so it is left off the log's metrics where the answer overrules them.
const marksBest = ({ day }, metric) => metric === REWARD || !day?.answer.overruled;

function segments(view) {
  const { day, date, metric, order } = view;
  if (!day) return null;
  const { rows, estimates, upsets, left_out } = day.segments;
  if (!rows.length) return empty("This date has no segments. They are switched off, or each has too few users.");
  const dimension = place => rows[place]?.key.split("=")[0];
  function bySegment(measure) {
    const values = estimates[measure];
    const shown = order.filter(model => values[model]);
    const value = (model, place) => values[model]?.[place]?.[0];
    const places = [...rows.keys()].filter(place => shown.some(model => value(model, place) != null));
    const top = Math.max(...shown.flatMap(model => places.map(place => value(model, place) ?? 0)), 1e-12);
    const ofModel = model =>
      estimate(model, place => values[model][place], {
        isBest: place => marksBest(view, measure) && leads(model, rival => value(rival, place), measure),
        tint: place => `--tint: ${(value(model, place) ?? 0) / top}`,
      });
    const whole = table(
      `${measure} by segment, ${date}`,
      [
        words("Segment", place => rows[place].name),
        column("Users", place => rows[place].users, count),
        ...shown.map(model => headed(model, ofModel(model))),
      ],
      places,
      place => dimension(place) !== dimension(place + 1) && "last",
    );
    if (places.length <= FOLDED_AFTER) return whole;
    const unfold = h("label", null, h("input", { type: "checkbox" }), `Show all ${places.length} segments`);
    return h("div.long-table", null, whole, unfold);
  }
  return [
    overruledLeader(view),
    bullets(upsets),
    estimates[metric] ? bySegment(metric) : empty(`${metric} is not measured by segment.`),
    paragraph(
      "note",
      "The small figures are 95% intervals. ",
      marksBest(view) && "Each row's best value is in bold. ",
      "A segment of items is scored as if only its items were relevant.",
      left_out > 0 && message(` For the smaller segments too, run \`nightrank report --date ${date}\`.`),
    ),
    Object.keys(estimates)
      .filter(measure => !data.history[measure])
      .map(bySegment), // such as exposure, which has no overall value
  ];
}

function everyMetric(view) {
  const { date, estimateOf, metrics, order } = view;
  const ofMetric = metric =>
    estimate(metric === REWARD ? "Estimated reward" : metric, model => estimateOf(metric, model), {
      isBest: model =>
        (marksBest(view, metric) || !data.metrics[metric].is_accuracy) &&
        leads(model, rival => estimateOf(metric, rival)?.[0], metric),
    });
  const metricTable = (title, group) =>
    table(
      `${title}, ${date}`,
      [modelColumn(), ...group.map(ofMetric)],
      order.filter(model => group.some(metric => estimateOf(metric, model))),
    );
  const ofAccuracy = metrics.filter(metric => data.metrics[metric].is_accuracy);
  return [
    overruledLeader(view),
    metricTable(
      "Accuracy",
      ofAccuracy.toSorted((a, b) => (b === REWARD) - (a === REWARD)),
    ),
    metricTable(
      "What the lists hold",
      metrics.filter(metric => !ofAccuracy.includes(metric)),
    ),
    paragraph(
      "note",
      "The best value is in bold",
      !marksBest(view) && ", except on the log's metrics of accuracy",
      ".",
    ),
    folded(
      "What the metrics mean",
      h(
        "ul.note",
        null,
        metrics.map(metric => meaning(metric, data.metrics[metric].meaning)),
      ),
    ),
  ];
}

function byK(view) {
  const { day, date, order } = view;
  const { cutoffs, estimates } = day?.by_k ?? {};
  if (!cutoffs?.length) return null;
  const cursor = Math.max(0, cutoffs.indexOf(10));
  const names = order.filter(model => estimates[model]);
  const points = cutoffs.map(k => ({ x: Math.log(k), tick: String(k), label: `Top ${k}` }));
  return [
    overruledLeader(view),
    lineChart("NDCG by length of list", points, model => estimates[model], names, cursor),
    folded(
      "The values",
      table(
        `NDCG by length of list, ${date}`,
        [
          column("Length", place => cutoffs[place], count),
          ...names.map(model =>
            headed(
              model,
              estimate(model, place => estimates[model][place]),
            ),
          ),
        ],
        [...cutoffs.keys()],
      ),
    ),
  ];
}

function candidatesMeaning(candidates) {
  const [, kind, size] = candidates.match(/^(uniform|popular):(\d+)$/) ?? [];
  const draw = kind === "uniform" ? "at random" : "by popularity";
  return (
    kind && `${candidates} ranks a request's relevant items against ${counted(+size, "other item")}, drawn ${draw}.`
  );
}

function sampled(view) {
  const { day, date, run, order, estimateOf } = view;
  if (!day?.sampled.length) return null;
  function among({ candidates, reversals, estimates }) {
    const rows = order.filter(model => estimates[model]);
    const sentence = ({ model, versus }) =>
      `Sampling swaps ${versus} and ${model} on ${run.metric}: ${versus} is ahead among ${candidates}, but behind over the full catalogue.`;
    const clear = reversals.filter(reversal => reversal.is_clear).map(sentence);
    const unclear = reversals.filter(reversal => !reversal.is_clear).map(sentence);
    return [
      bullets(clear.slice(0, 2)),
      clear.length > 2 && folded("More reversals", bullets(clear.slice(2))),
      table(
        `${run.metric} among ${candidates}, ${date}`,
        [
          modelColumn(),
          bars("Full catalogue", model => estimateOf(run.metric, model)?.slice(0, 1), rows, { ends: [] }),
          bars("Sampled", model => estimates[model], rows, { ends: ["at worst", "at best"] }),
        ],
        rows,
      ),
      paragraph(
        "note",
        candidatesMeaning(candidates),
        rows.some(model => estimates[model].length > 1) &&
          " A stored list does not rank the items that it leaves out, so its model could score anywhere in the range shown. A reversal counts only if it holds over that whole range.",
      ),
      unclear.length > 0 && folded("Reversals that may be noise", bullets(unclear)),
    ];
  }
  return [overruledLeader(view), day.sampled.map(among)];
}
