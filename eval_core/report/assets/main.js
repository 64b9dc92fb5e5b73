// The reader's choices, and the page that follows from them.

const DEFAULT_SPAN = 31; // dates
const state = { date: data.dates.at(-1).date, metric: null, since: null, moved: null, pair: null };

const choose = key => value => {
  state[key] = value;
  render();
};

function currentView() {
  const { date } = state, place = data.dates.findIndex(run => run.date === date), run = data.dates[place];
  const at = (metric, model) => data.history[metric]?.[model]?.[place];
  const metric = state.metric ?? run.metric, starts = Object.keys(data.days).slice(0, -1).reverse();
  const first = data.dates.at(-DEFAULT_SPAN)?.date ?? data.dates[0].date;
  return {
    date, run, at, metric, starts,
    day: data.days[date],
    since: state.since ?? starts.find(start => start <= first && start <= date),
    metrics: Object.keys(data.metrics).filter(own => data.models.some(model => at(own, model.name))),
    orderBy: own => ranked(model => at(own, model)?.[0], own),
  };
}

// Rebuilds the page, and keeps the reader's place in it: the focus, its height on screen, and what is unfolded.
function render() {
  const view = currentView(), all = selector => [...document.querySelectorAll(selector)];
  const focused = document.activeElement, control = focused.dataset.control, top = focused.getBoundingClientRect().top;
  const key = details => details.closest("section").id + details.firstChild.textContent;
  const unfolded = new Set(all("details[open]").map(key));
  const sections = SECTIONS.map(([id, title, build, about]) => ({ id, title, about, body: build(view) })).filter(own => own.body);
  const dates = data.dates.map(run => [run.date, run.date + (data.days[run.date] ? "" : " (values only)")]).reverse();
  const metrics = Object.keys(data.metrics).filter(metric => data.history[metric]);
  fill(document.getElementById("bar"), h("b", null, "nightrank"),
    picker("Date", dates, view.date, choose("date")), picker("Metric", metrics, view.metric, choose("metric")));
  fill(document.querySelector("nav"), sections.map(({ id, title }) => h("a", { href: `#${id}` }, title)));
  fill(document.querySelector("main"), answer(view), sections.map(({ id, title, about, body }) =>
    h("section", { id }, h("header", null, h("h2", null, title), h("p", null, about)), h("div.body", null, body))));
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
