// The page's address, which keeps the chosen date and metric: #segments&date=2025-04-01&metric=map@10.
// They are in the fragment, since a changed query would break a signed link to the file.

// Anyone can write an address, so only dates, metrics and sections that the page has are taken from it.
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const known = (key, choices) => choices.find(choice => choice === given.get(key)) ?? null;
  const dates = data.dates.map(run => run.date);
  return { date: known("date", dates), metric: known("metric", metricChoices), section: [...given.keys()][0] };
}

function addressOf({ date, metric }, section) {
  const choices = Object.entries({ date, metric }).filter(([, value]) => value != null);
  return `#${[section, String(new URLSearchParams(choices))].filter(Boolean).join("&")}`;
}

function reveal(section) {
  const target = [...document.querySelectorAll("main [id]")].find(element => element.id === section);
  if (!target) return;
  target.tabIndex = -1; // so that the keyboard goes on from there
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

// A link to a section. `choices`, such as another date or a pair of models, are made on the way.
function link(section, choices, ...content) {
  const href = addressOf({ ...state, ...choices }, section);
  function follow(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // a new tab or window
    event.preventDefault();
    // The browser must note the reader's place for its Back button before the page changes.
    if (href !== location.hash) remember("pushState", href);
    if (choices) {
      Object.assign(state, choices);
      render();
    }
    reveal(section);
  }
  return h("a", { href, onclick: follow }, content);
}

function remember(method, address) {
  try {
    history[method](null, "", address);
  } catch {
    // An embedded page may have no address of its own. Its controls work all the same.
  }
}
