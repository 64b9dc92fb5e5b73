// The section on A/B tests: which offline metric has predicted them.

function experiments() {
  if (!data.experiments) return null;
  const { kpis, lacking, no_answer: noAnswer } = data.experiments;
  const chosen = kpis.find(({ kpi }) => kpi === state.kpi) ?? kpis[0];
  return [
    chosen ? agreement(chosen, kpis) : paragraph("finding", message(noAnswer)),
    lacking.map(({ heading, rows }) => [
      paragraph("note", message(heading)),
      table(
        "Experiments that lack a run",
        [...testColumns(), column("Command that adds the run", row => row.command, command, "text")],
        rows,
      ),
    ]),
  ];
}

const testColumns = () => [
  words("Experiment", test => test.experiment),
  column("Control", test => test.control, name, "text"),
  column("Treatment", test => test.treatment, name, "text"),
];

function agreement({ kpi, headline, details, metrics, tests }, kpis) {
  const names = metrics.map(row => row.metric);
  const metric = names.includes(state.predictor) ? state.predictor : names[0];
  const plotted = tests.filter(test => test.changes[metric] != null);
  const kpiNames = kpis.map(other => other.kpi);
  return [
    kpis.length > 1 && controls(picker("KPI", kpiNames, kpi, choose("kpi"))),
    paragraph("finding", headline),
    bullets(details),
    controls(picker("Offline metric", names, metric, choose("predictor"))),
    plotted.length > 0 && liftChart(plotted, metric, kpi),
    paragraph(
      "note",
      "Each point is an experiment, with the interval of its lift. In the shaded quarters, the offline change and the lift have the same sign. ",
      "A hollow point is not decisive: its interval includes 0.",
    ),
    table(
      `Agreement with ${kpi}`,
      [
        words("Metric", row => row.metric),
        column("Decisive tests", row => row.experiments, count),
        column("Agreed", row => row.agreed, count),
        estimate(
          "Share agreed",
          row => (row.experiments ? [row.agreed / row.experiments, row.ci_low, row.ci_high] : null),
          {
            format: percent,
            isBest: row => row.is_predictive,
          },
        ),
        column(
          "Kendall's τ",
          row => row.tau,
          value => decimals(value, 2, true),
        ),
      ],
      metrics,
    ),
    folded(
      "The experiments",
      table(
        `Experiments on ${kpi}`,
        [
          ...testColumns(),
          words("Start", test => moment(test.start)),
          words("Offline date", test => test.date),
          column(`Offline change in ${metric}`, test => test.changes[metric], change),
          estimate("Lift", test => [test.lift, test.ci_low, test.ci_high], { format: change }),
        ],
        tests,
      ),
    ),
  ];
}

// Offline change across, and lift upwards. Both axes take in 0.
function liftChart(tests, metric, kpi) {
  const title = `Lift in ${kpi} (up) against offline change in ${metric} (across)`;
  const plot = h("div.plot.scatter", { role: "img", "aria-label": title });
  const offline = test => test.changes[metric];
  const across = roundLevels([0, ...tests.map(offline)]);
  const up = roundLevels([0, ...tests.flatMap(test => [test.ci_low, test.ci_high])]);
  const label = share => `${share > 0 ? "+" : ""}${+(100 * share).toPrecision(6)}%`;

  function draw() {
    const width = plot.clientWidth || 600;
    const [left, right] = [MARGIN.left + 12, width - 2 * MARGIN.right];
    const [top, bottom] = [MARGIN.top, HEIGHT - MARGIN.bottom];
    const x = scale(across[0], across.at(-1), left, right);
    const y = scale(up[0], up.at(-1), bottom, top);
    const quarter = (toX, toY) => h("svg:path.agreeing", { d: `M${x(0)},${y(0)} H${toX} V${toY} H${x(0)} Z` });
    const point = test =>
      h(
        "svg:g.series",
        { style: "--colour: var(--ink)" },
        h("svg:title", null, `${test.experiment}: ${change(offline(test))} offline, ${change(test.lift)} live`),
        h("svg:polyline", { points: `${x(offline(test))},${y(test.ci_low)} ${x(offline(test))},${y(test.ci_high)}` }),
        h(test.ci_low > 0 || test.ci_high < 0 ? "svg:circle" : "svg:circle.hollow", {
          cx: x(offline(test)),
          cy: y(test.lift),
          r: 4,
        }),
      );
    fill(
      plot,
      h(
        "svg:svg",
        { viewBox: `0 0 ${width} ${HEIGHT}` },
        quarter(right, top),
        quarter(left, bottom),
        up.map(level => [
          h(level ? "svg:line.grid" : "svg:line.cursor", { x1: left, x2: right, y1: y(level), y2: y(level) }),
          h("svg:text.level", { x: left - 8, y: y(level) + 4 }, label(level)),
        ]),
        h("svg:line.cursor", { x1: x(0), x2: x(0), y1: top, y2: bottom }),
        across.map(level => h("svg:text", { x: x(level), y: HEIGHT - 6 }, label(level))),
        tests.map(point),
      ),
    );
  }

  draw();
  new ResizeObserver(() => plot.isConnected && draw()).observe(plot);
  return captioned(title, plot);
}
