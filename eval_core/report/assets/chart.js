// A chart with a line and an interval for each model. Its legend gives the values at the cursor.

const HEIGHT = 300;
const MARGIN = { top: 10, right: 14, bottom: 26, left: 44 };

// `points` are { x, label, tick, hollow, era }. `series` gives a model's estimate at each point, or null.
// A line breaks at a null, and where the era changes.
function lineChart(title, points, series, names, cursor = points.length - 1) {
  const plot = h("div.plot", {
    tabindex: 0,
    role: "slider",
    "aria-label": title,
    "aria-valuemin": 0,
    "aria-valuemax": points.length - 1,
    onkeydown: followKey,
    onpointermove: followPointer,
    onpointerdown: followPointer,
  });
  const heading = h("b");
  const values = new Map(names.map(model => [model, h("span")]));
  const buttons = new Map(
    names.map(model => [model, h("button", { onclick: () => singleOut(model) }, name(model), " ", values.get(model))]),
  );
  const toggle = h("input", { type: "checkbox", checked: true, onchange: draw });
  const rule = h("svg:line.cursor", { y1: MARGIN.top, y2: HEIGHT - MARGIN.bottom });
  let chosen = null;
  let x = () => 0;

  function singleOut(model) {
    chosen = chosen === model ? null : model;
    draw();
  }

  function followKey(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!step) return;
    event.preventDefault();
    moveTo(Math.max(0, Math.min(points.length - 1, cursor + step)));
  }

  function followPointer(event) {
    const distances = points.map((_, place) => Math.abs(x(place) - event.clientX + plot.getBoundingClientRect().left));
    moveTo(distances.indexOf(Math.min(...distances)));
  }

  function moveTo(place) {
    cursor = place;
    heading.textContent = points[place].label;
    for (const [model, element] of values) fill(element, estimate("", () => series(model)[place]).cell());
    for (const end of ["x1", "x2"]) rule.setAttribute(end, x(place));
    plot.setAttribute("aria-valuenow", place);
    plot.setAttribute("aria-valuetext", [heading, ...buttons.values()].map(element => element.textContent).join("; "));
  }

  function draw() {
    const shown = names.filter(model => toggle.checked || !isBaseline(model));
    const width = plot.clientWidth || 600;
    if (!shown.includes(chosen)) chosen = null;
    for (const [model, button] of buttons) {
      button.hidden = !shown.includes(model);
      button.setAttribute("aria-pressed", model === chosen);
    }
    const levels = roundLevels(shown.flatMap(model => series(model).flat()).filter(value => value != null));
    const y = scale(levels[0], levels.at(-1), HEIGHT - MARGIN.bottom, MARGIN.top);
    const across = scale(points[0].x, points.at(-1).x, MARGIN.left + 8, width - MARGIN.right);
    x = place => across(points[place].x);
    const ticks = [points.length - 1]; // placed from the right, wherever there is room
    for (const place of [...points.keys()].reverse()) {
      if (x(ticks.at(-1)) - x(place) > 9 * points[place].tick.length + 16) ticks.push(place);
    }
    fill(
      plot,
      h(
        "svg:svg",
        { viewBox: `0 0 ${width} ${HEIGHT}`, "aria-hidden": true },
        levels.map(level => [
          h("svg:line.grid", { x1: MARGIN.left, x2: width, y1: y(level), y2: y(level) }),
          h("svg:text.level", { x: MARGIN.left - 8, y: y(level) + 4 }, String(+level.toPrecision(6))),
        ]),
        ticks.map(place =>
          h(
            "svg:text",
            { x: Math.min(x(place), width - 3.5 * points[place].tick.length), y: HEIGHT - 6 },
            points[place].tick,
          ),
        ),
        rule,
        shown.toReversed().map(model => line(model, y, width)),
      ),
    );
    moveTo(cursor);
  }

  function line(model, y, width) {
    const estimates = series(model);
    const pieces = [];
    for (const place of points.keys()) {
      if (!estimates[place]) continue;
      if (!estimates[place - 1] || points[place - 1].era !== points[place].era) pieces.push([]);
      pieces.at(-1).push(place);
    }
    const through = (piece, part) =>
      piece.map(place => `${x(place)},${y(estimates[place][part] ?? estimates[place][0])}`).join(" ");
    const isDotted = (piece, place) => points[place].hollow || piece.length === 1 || points.length < width / 16;
    const kinds = [isBaseline(model) && "dashed", chosen !== null && chosen !== model && "faded"].filter(Boolean);
    return h(
      ["svg:g.series", ...kinds].join("."),
      { style: colour(model) },
      pieces.map(piece => [
        h("svg:polygon", { points: `${through(piece, 1)} ${through(piece.toReversed(), 2)}` }),
        h("svg:polyline", { points: through(piece, 0) }),
        piece
          .filter(place => isDotted(piece, place))
          .map(place =>
            h(points[place].hollow ? "svg:circle.hollow" : "svg:circle", {
              cx: x(place),
              cy: y(estimates[place][0]),
              r: 3,
            }),
          ),
      ]),
    );
  }

  draw();
  new ResizeObserver(() => plot.isConnected && draw()).observe(plot);
  const isMixed = names.some(isBaseline) && !names.every(isBaseline);
  return h(
    "div.chart",
    null,
    plot,
    h("div.legend", null, heading, [...buttons.values()], isMixed && h("label", null, toggle, "Show the baselines")),
  );
}

const scale = (from, to, start, end) => value =>
  from === to ? end : start + ((value - from) / (to - from)) * (end - start);

// About five round numbers that enclose the values.
function roundLevels(values) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const high = values.reduce((a, b) => Math.max(a, b), 0);
  const rough = (high - low > 1e-9 ? high - low : high || 1) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find(factor => factor * power >= rough) * power;
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(1, Math.ceil(high / step) - first) + 1 }, (_, place) => (first + place) * step);
}
