// The reader's choices, and the page that follows from them.

// `build` turns a view into the section's content, or into nothing if it has none to show.
const SECTIONS = [
  {
    id: "leaks",
    title: "Search for leaks",
    build: leaks,
    about:
      "A model that was trained on the first days of the window finds the items of those days far too often. If it hides seen items, it almost never finds them.",
  },
  { id: "trend", title: "Trend", build: trend, about: "How each model has done from date to date." },
  {
    id: "change",
    title: "Why it moved",
    build: moved,
    about:
      "The change in the main metric from the start of the trend to its end, and the cause where the data shows one.",
  },
  {
    id: "versus",
    title: "Head to head",
    build: versus,
    about:
      "Where one model gains on another. A gap is the first model's value minus the second's, with its 95% interval.",
  },
  {
    id: "stages",
    title: "Stages",
    build: stages,
    about:
      "Whether a two-stage model loses more in retrieval, where its sources miss items, or in ranking the items that they find.",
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
    about: "The results over all users, with 95% intervals.",
  },
  {
    id: "by-k",
    title: "List length",
    build: byK,
    about:
      "NDCG by the number of items shown, which can change the order of the models. A stored list earns nothing past its last item.",
  },
  {
    id: "sampled",
    title: "Sampling",
    build: sampled,
    about:
      "Ranking among a few sampled items flatters every model, and some more than others. The answer uses no sampled values.",
  },
  {
    id: "reward",
    title: "Reward",
    build: reward,
    about:
      "What each model would earn if it were served. The log holds feedback only on what was shown, and this estimate corrects for that bias.",
  },
  {
    id: "experiments",
    title: "Experiments",
    build: experiments,
    about:
      "Which offline metric has predicted your A/B tests. Each test is compared with the last window that ended before the test began.",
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
    about: "How many rows, users and items were dropped, merged, unserved or unknown.",
  },
];

const DEFAULT_SPAN = 31; // dates
// Null stands for the default, which follows the answer.
const state = { date: null, metric: null, since: null, explained: null, pair: null, kpi: null, predictor: null };

const choose = key => value => {
  state[key] = value;
  render();
  remember("replaceState", addressOf(state));
};

function followAddress() {
  const { date, metric, section } = readAddress();
  Object.assign(state, { date, metric });
  render();
  reveal(section);
}

// What the sections are built from. `day` has the chosen date in full, if the page holds that.
function currentView() {
  const date = state.date ?? data.dates.at(-1).date;
  const place = data.dates.findIndex(run => run.date === date);
  const run = data.dates[place];
  const day = data.days[date];
  const estimateOf = (metric, model) => data.history[metric]?.[model]?.[place];
  const orderBy = metric => ranked(model => estimateOf(metric, model)?.[0], metric);
  const starts = Object.keys(data.days).slice(0, -1).reverse();
  const first = data.dates.at(-DEFAULT_SPAN)?.date ?? data.dates[0].date;
  return {
    date,
    run,
    day,
    estimateOf,
    orderBy,
    starts,
    metric: state.metric ?? run.metric,
    since: state.since ?? starts.find(start => start <= first && start <= date),
    metrics: metricChoices.filter(metric => orderBy(metric).length),
    order: withTheRest(day?.answer.order ?? orderBy(run.metric)),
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
  fill(
    document.getElementById("bar"),
    h("b", null, "nightrank"),
    picker("Date", data.dates.map(dateOption).reverse(), view.date, choose("date")),
    picker("Metric", metricChoices, view.metric, choose("metric")),
  );
  fill(
    document.querySelector("nav"),
    sections.map(({ id, title }) => link(id, null, title)),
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

const dateOption = ({ date }) => [date, data.days[date] ? date : `${date} (values only)`];

addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  closed.forEach(details => (details.open = true));
  addEventListener("afterprint", () => closed.forEach(details => (details.open = false)), { once: true });
});
addEventListener("hashchange", followAddress);

followAddress();
