// Draws each .chart from its data-chart attribute, and again when the width or the colour scheme changes.
"use strict";

const COLOURS = JSON.parse(document.body.dataset.colours);
const BASELINES = JSON.parse(document.body.dataset.baselines);
const LABEL_SIZE = 12.5, LABEL_PITCH = 16, LABEL_GAP = 16;
const MARGIN = { l: 44, t: 22, b: 30 };
const MOST_MARKERS = 40;

let singledOut = null;
const opacityOf = (model) => (singledOut === null || singledOut === model ? 1 : 0.2);
// Many shaded areas on top of each other would turn to mud.
const shade = (model, among) =>
  faded(model, singledOut === null ? Math.min(0.14, 0.55 / among) : singledOut === model ? 0.18 : 0);

const css = (variable) => getComputedStyle(document.body).getPropertyValue(variable).trim();
const colour = (model) => css(COLOURS[model]);
const faded = (model, opacity) => {
  const [red, green, blue] = colour(model).match(/\w\w/g).map((hex) => parseInt(hex, 16));
  return `rgba(${red}, ${green}, ${blue}, ${opacity})`;
};
const figure = (value) => (value && Math.abs(value) < 0.001 ? value.toPrecision(2) : value.toFixed(4));
const stroke = (model, width) => ({ color: colour(model), width, dash: model === "random" ? "2px,3px" : "solid" });

// Plotly reads tags and entities in any text that it is given.
const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const ruler = document.createElement("canvas").getContext("2d");
function widthOf(text) {
  ruler.font = `500 ${LABEL_SIZE}px ${css("font-family")}`;
  return ruler.measureText(text).width;
}

// Long names tend to differ at their ends, so the middle goes.
function shortened(name, room) {
  const letters = [...name];
  let text = name;
  for (let kept = Math.min(letters.length >> 1, 40); kept > 1 && widthOf(text) > room; kept--) {
    text = [...letters.slice(0, kept - 1), "…", ...letters.slice(-kept)].join("");
  }
  return text;
}

// Positions as near as may be to those wanted, which ascend: a pitch apart, and between 0 and the limit.
function spread(wanted, limit) {
  const runs = [];
  for (const position of wanted) {
    let run = { first: position, size: 1 };
    for (;;) {
      run.first = Math.max(0, Math.min(run.first, limit - (run.size - 1) * LABEL_PITCH));
      const before = runs.at(-1);
      if (!before || before.first + before.size * LABEL_PITCH <= run.first) break;
      runs.pop();
      const size = before.size + run.size;
      run = { first: (before.first * before.size + (run.first - before.size * LABEL_PITCH) * run.size) / size, size };
    }
    runs.push(run);
  }
  return runs.flatMap(({ first, size }) => Array.from({ length: size }, (_, place) => first + place * LABEL_PITCH));
}

// The layout that all charts share, with each model's name beside the end of its line.
function frame(element, ends, range, xaxis) {
  const height = Math.max(element.clientWidth < 500 ? 300 : 340, ends.length * 26 + 80);
  const plot = height - MARGIN.t - MARGIN.b;
  const room = Math.min(220, element.clientWidth * 0.3);
  const labels = ends
    .map((end) => ({ ...end, text: shortened(end.model, room), at: (plot * (range[1] - end.y)) / (range[1] - range[0]) }))
    .sort((first, second) => first.at - second.at);
  const places = spread(labels.map((label) => label.at), plot);
  const axis = { fixedrange: true, zeroline: false, tickfont: { color: css("--quiet") } };
  element.style.height = `${height}px`;
  return {
    width: element.clientWidth,
    height,
    margin: { ...MARGIN, r: LABEL_GAP + 8 + Math.max(...labels.map((label) => widthOf(label.text))) },
    font: { family: css("font-family"), size: 12, color: css("--ink") },
    paper_bgcolor: "rgba(0, 0, 0, 0)",
    plot_bgcolor: "rgba(0, 0, 0, 0)",
    showlegend: false,
    dragmode: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: css("--panel"), bordercolor: css("--rule"), font: { color: css("--ink") }, align: "left" },
    xaxis: { ...axis, showgrid: false, ticklabelstandoff: 8, tickangle: 0, ...xaxis },
    yaxis: { ...axis, range, nticks: 6, gridcolor: css("--rule"), ticklabelstandoff: 6, automargin: true, exponentformat: "none" },
    annotations: labels.map((label, number) => ({
      name: label.model,
      text: asText(label.text),
      captureevents: true,
      opacity: Math.sqrt(opacityOf(label.model)),
      font: { color: colour(label.model), size: LABEL_SIZE, weight: 500 },
      xref: "paper", x: 1, y: label.y, xanchor: "left",
      ax: LABEL_GAP, ay: places[number] - label.at,
      arrowcolor: faded(label.model, 0.45), arrowwidth: 1, arrowhead: 0, standoff: 3, startstandoff: 3,
    })),
  };
}

function rangeOf(values, fromZero) {
  const top = values.reduce((a, b) => Math.max(a, b));
  const bottom = fromZero ? 0 : Math.max(0, values.reduce((a, b) => Math.min(a, b)));
  const air = (top - bottom || top || 1) * 0.04;
  return [bottom - air, top + air];
}

// An interval from a handful of users can dwarf every value, so it is followed only so far.
function extent(lines) {
  const pieces = lines.flatMap((line) => line.pieces);
  const values = pieces.flatMap((piece) => piece.value);
  const reach = 1.5 * values.reduce((a, b) => Math.max(a, b));
  const ends = pieces.flatMap((piece) => [...piece.ci_low, ...piece.ci_high]).filter((end) => end !== null);
  return [...values, ...ends.map((end) => Math.min(end, reach))];
}

function band(model, piece, among) {
  const low = piece.value.map((value, at) => piece.ci_low[at] ?? value);
  const high = piece.value.map((value, at) => piece.ci_high[at] ?? value);
  return {
    x: [...piece.x, ...piece.x.toReversed()],
    y: [...high, ...low.toReversed()],
    mode: "lines",
    fill: "toself",
    fillcolor: shade(model, among),
    line: { color: shade(model, 1), width: piece.x.length > 1 ? 0 : 8 },
    hoverinfo: "skip",
  };
}

function curve(model, piece, hasMarkers, describe) {
  const hollow = piece.x.map((_, at) => piece.provisional?.[at]);
  const interval = (at) =>
    piece.ci_low[at] === null ? "" : ` (${figure(piece.ci_low[at])} to ${figure(piece.ci_high[at])})`;
  const name = asText(shortened(model, 260));
  return {
    x: piece.x,
    y: piece.value,
    mode: "lines+markers",
    cliponaxis: false,
    opacity: opacityOf(model),
    line: stroke(model, hasMarkers ? 2 : 1.5),
    marker: {
      size: hollow.map((is) => (is ? 8 : hasMarkers || piece.x.length === 1 ? 5 : 0)),
      color: hollow.map((is) => (is ? css("--paper") : colour(model))),
      line: { color: colour(model), width: hollow.map((is) => (is ? 1.5 : 0)) },
      opacity: 1,
    },
    hoverinfo: "text",
    hovertext: piece.x.map(
      (x, at) =>
        `<b>${name}</b><br>${describe(x)}${hollow[at] ? ", provisional" : ""}<br>${figure(piece.value[at])}${interval(at)}`,
    ),
  };
}

// Every band lies under every line, and the best model is drawn last.
function tracesOf(lines, hasMarkers, describe) {
  const pieces = lines.toReversed().flatMap(({ model, pieces }) => pieces.map((piece) => [model, piece]));
  return [...pieces.map((own) => band(...own, lines.length)), ...pieces.map((own) => curve(...own, hasMarkers, describe))];
}

const endsOf = (lines) => lines.map(({ model, pieces }) => ({ model, y: pieces.at(-1).value.at(-1) }));
const placesOf = (lines) => [...new Set(lines.flatMap((line) => line.pieces.flatMap((piece) => piece.x)))];

function trend(element, data) {
  const withBaselines = document.getElementById("baselines")?.checked ?? true;
  const lines = data.lines.filter((line) => withBaselines || !BASELINES.includes(line.model));
  const dates = placesOf(data.lines).sort();
  const [first, last] = [dates[0], dates.at(-1)].map(Date.parse);
  const air = (last - first) * 0.012, days = (last - first) / 864e5;
  const ticks = element.clientWidth < 500 ? 3 : 8;
  const layout = frame(element, endsOf(lines), rangeOf(extent(lines), withBaselines), {
    type: "date",
    range: [first - air, last + air].map((moment) => new Date(moment).toISOString()),
    tickformat: days > 240 ? "%b %Y" : "%-d %b",
    ...(days <= 14 ? { tick0: dates[0], dtick: Math.ceil(days / ticks) * 864e5 } : { nticks: ticks + 1 }),
  });
  const breaks = data.breaks.map(([before, after]) => new Date((Date.parse(before) + Date.parse(after)) / 2).toISOString());
  const line = { color: css("--quiet"), width: 1, dash: "3px,3px" };
  layout.shapes = breaks.map((x) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line }));
  for (const x of breaks.slice(-1)) {
    const font = { color: css("--quiet"), size: 11 };
    layout.annotations.push({ text: "definition changed", x, yref: "paper", y: 1, yanchor: "bottom", showarrow: false, font });
  }
  return [tracesOf(lines, dates.length <= MOST_MARKERS, String), layout];
}

function cutoffs(element, { lines }) {
  const ks = placesOf(lines).sort((a, b) => a - b);
  const layout = frame(element, endsOf(lines), rangeOf(extent(lines), true), {
    type: "log",
    range: [-0.025, Math.log10(ks.at(-1)) + 0.025],
    tickvals: ks,
    ticktext: ks.map((k, at) => (at || element.clientWidth < 500 ? String(k) : `k = ${k}`)),
  });
  return [tracesOf(lines, true, (k) => `NDCG@${k}`), layout];
}

// A list fans out to its range, since no single sampled value is its model's.
function fan({ model, full, range: [worst, best] }, _, lists) {
  const shape = { mode: "lines", hoverinfo: "skip" };
  return [
    { ...shape, x: [0, 1, 1], y: [full, worst, best], fill: "toself", fillcolor: shade(model, lists.length), line: { width: 0 } },
    { ...shape, x: [1, 1], y: [worst, best], opacity: opacityOf(model), line: { color: faded(model, 0.55), width: 3 } },
  ];
}

function crossing(first, second) {
  const gap = first.full - second.full;
  const x = gap / (gap + second.sampled - first.sampled);
  const marker = { size: 15, symbol: "circle-open", color: css("--ink"), line: { width: 1.25 } };
  return { x: [x], y: [first.full + x * (first.sampled - first.full)], mode: "markers", marker, hoverinfo: "skip" };
}

function slopes(element, { candidates, models, reversals }) {
  const values = models.flatMap((own) => [own.full ?? 0, own.sampled, ...(own.range ?? [])]);
  const layout = frame(element, models.map(({ model, sampled }) => ({ model, y: sampled })), rangeOf(values, true), {
    range: [-0.04, 1.03],
    tickvals: [0, 1],
    ticktext: ["full", asText(shortened(candidates, 120))],
  });
  const named = (name) => models.find((own) => own.model === name);
  const rings = reversals.map(({ better, worse }) => crossing(named(better), named(worse)));
  const lines = models.toReversed().map(({ model, full, sampled, range, reversed }) => ({
    x: [0, 1],
    y: [full, sampled],
    mode: range && !reversed ? "markers" : "lines+markers",
    opacity: opacityOf(model),
    line: stroke(model, reversed ? 2 : 1.25),
    marker: { size: 6, color: colour(model) },
    hoverinfo: "text",
    hovertext: [figure(full ?? 0), figure(sampled) + (range ? ` (${range.map(figure).join(" to ")})` : "")].map(
      (text) => `<b>${asText(shortened(model, 260))}</b><br>${text}`,
    ),
  }));
  return [[...models.filter((own) => own.range).flatMap(fan), ...lines, ...rings], layout];
}

function drawAll() {
  for (const element of document.querySelectorAll(".chart")) {
    const [traces, layout] = { trend, cutoffs, slopes }[element.dataset.kind](element, JSON.parse(element.dataset.chart));
    Plotly.react(element, traces, layout, { displayModeBar: false });
    element.removeListener("plotly_clickannotation", singleOut);
    element.on("plotly_clickannotation", singleOut);
  }
}

function singleOut({ annotation }) {
  singledOut = singledOut === annotation.name ? null : annotation.name;
  drawAll();
}

let drawnWidth = 0;
new ResizeObserver(([{ contentRect }]) => {
  if (contentRect.width && contentRect.width !== drawnWidth) requestAnimationFrame(drawAll);
  drawnWidth = contentRect.width;
}).observe(document.body);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
document.getElementById("baselines")?.addEventListener("change", drawAll);

for (const notice of document.querySelectorAll("[data-shown-after]")) {
  notice.hidden = Date.now() < Date.parse(notice.dataset.shownAfter);
}
