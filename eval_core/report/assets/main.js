// The reader's choices, and the page that follows from them.

// `build` turns a view into the section's content, or into nothing if it has none to show.
const SECTIONS = [
  {
    id: "leaks",
    title: "Search for leaks",
    build: leaks,
    about:
      "A model that was trained on the first days of the window finds their items far too often or, if it hides what it has seen, almost never.",
  },
  { id: "trend", title: "Trend", build: trend, about: "How each model has done from date to date." },
  {
    id: "change",
    title: "Why it moved",
    build: moved,
    about: "The change in the main metric over the span of the trend.",
  },
  {
    id: "versus",
    title: "Head to head",
    build: versus,
    about: "Where one model gains on another. A gap is the first less the second, with its 95% interval.",
  },
  {
    id: "stages",
    title: "Stages",
    build: stages,
    about: "Whether a model loses more by the items that its sources miss, or by the order of those that they find.",
  },
  {
    id: "segments",
    title: "Segments",
    build: segments,
    about: "The results for groups of users, and for groups of the items that they chose.",
  },
  {
    id: "metrics",
    title: "Every metric",
    build: everyMetric,
    about: "Over all users, with 95% intervals. The best value is in bold.",
  },
  {
    id: "by-k",
    title: "List length",
    build: byK,
    about:
      "Whether the order of the models depends on how many items you show, by NDCG. A list earns nothing past its end.",
  },
  {
    id: "sampled",
    title: "Sampling",
    build: sampled,
    about:
      "Ranking among a few sampled items flatters every model, and some more than others. The answer does not rest on it.",
  },
  {
    id: "reward",
    title: "Reward",
    build: reward,
    about: "The log holds feedback only on what was shown. This estimate corrects for that.",
  },
  {
    id: "experiments",
    title: "Experiments",
    build: experiments,
    about: "Which offline metric has predicted your A/B tests. Each is set against the last window before it began.",
  },
  {
    id: "verdicts",
    title: "Verdicts",
    build: verdicts,
    about: "The gate's decisions on whether a candidate may replace a baseline, the newest first.",
  },
  {
    id: "quality",
    title: "Data quality",
    build: quality,
    about: "Whatever was dropped, merged, unserved or unknown is counted.",
  },
];

const DEFAULT_SPAN = 31; // dates
const state = {
  date: data.dates.at(-1).date,
  metric: null,
  since: null,
  moved: null,
  pair: null,
  kpi: null,
  predictor: null,
};

const choose = key => value => {
  state[key] = value;
  render();
};

// What the sections are built from. `day` has the chosen date in full, if the page holds that.
function currentView() {
  const { date } = state;
  const place = data.dates.findIndex(run => run.date === date);
  const run = data.dates[place];
  const estimateOf = (metric, model) => data.history[metric]?.[model]?.[place];
  const metric = state.metric ?? run.metric;
  const starts = Object.keys(data.days).slice(0, -1).reverse();
  const first = data.dates.at(-DEFAULT_SPAN)?.date ?? data.dates[0].date;
  return {
    date,
    run,
    estimateOf,
    metric,
    starts,
    day: data.days[date],
    since: state.since ?? starts.find(start => start <= first && start <= date),
    metrics: Object.keys(data.metrics).filter(measure => data.models.some(model => estimateOf(measure, model.name))),
    orderBy: measure => ranked(model => estimateOf(measure, model)?.[0], measure),
  };
}

// Rebuilds the page, and keeps the reader's place in it: the focus, its height on screen, and what is unfolded.
function render() {
  const view = currentView();
  const all = selector => [...document.querySelectorAll(selector)];
  const focused = document.activeElement;
  const control = focused.dataset.control;
  const top = focused.getBoundingClientRect().top;
  const key = details => details.closest("section").id + details.firstChild.textContent;
  const unfolded = new Set(all("details[open]").map(key));
  const sections = SECTIONS.map(section => ({ ...section, body: section.build(view) })).filter(section => section.body);
  const dates = data.dates.map(run => [run.date, run.date + (data.days[run.date] ? "" : " (values only)")]).reverse();
  const metrics = Object.keys(data.metrics).filter(metric => data.history[metric]);
  fill(
    document.getElementById("bar"),
    h("b", null, "nightrank"),
    picker("Date", dates, view.date, choose("date")),
    picker("Metric", metrics, view.metric, choose("metric")),
  );
  fill(
    document.querySelector("nav"),
    sections.map(({ id, title }) => h("a", { href: `#${id}` }, title)),
  );
  fill(
    document.querySelector("main"),
    answer(view),
    sections.map(({ id, title, about, body }) =>
      h("section", { id }, h("header", null, h("h2", null, title), h("p", null, about)), h("div.body", null, body)),
    ),
  );
  fill(document.getElementById("run"), `Run ${view.run.run_id}, definition ${view.run.definition}. ${data.versions}.`);
  for (const details of all("details")) details.open = unfolded.has(key(details));
  for (const select of all(`[data-control="${control}"]`)) {
    select.focus({ preventScroll: true });
    scrollBy(0, select.getBoundingClientRect().top - top);
  }
}

addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  closed.forEach(details => (details.open = true));
  addEventListener("afterprint", () => closed.forEach(details => (details.open = false)), { once: true });
});

render();
