// The page's data, and the small parts that every section is built from.
"use strict";

// Objects have no prototype, so that a model may be named "constructor".
const data = JSON.parse(document.getElementById("data").textContent, (_, value) =>
  value instanceof Object && !Array.isArray(value) ? Object.setPrototypeOf(value, null) : value,
);
const models = new Map(data.models.map(model => [model.name, model]));
const metricChoices = Object.keys(data.metrics).filter(metric => data.history[metric]);
const REWARD = "estimated reward per request";
const MEASURED = "measured curve";

// Makes an element from "tag.class.class". Strings only ever become text, so no name is read as HTML.
function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.classList.add(...classes.filter(Boolean));
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

const formats = {};

function decimals(value, places, signed) {
  const digits = { minimumFractionDigits: places, maximumFractionDigits: places };
  const key = `${places} ${signed}`;
  formats[key] ??= new Intl.NumberFormat("en", { ...digits, signDisplay: signed ? "exceptZero" : "negative" });
  return formats[key].format(value);
}

// Four decimals, or more if that would show a value as 0.
function figure(value) {
  const size = Math.abs(value);
  if (size >= 100) return decimals(value, 1, false);
  if (size < 1e-12) return decimals(value, 4, false);
  return decimals(value, Math.max(4, Math.ceil(-Math.log10(2 * size))), false);
}
const shift = value => decimals(value, Math.abs(value) >= 100 ? 1 : 4, true);
const count = value => decimals(value, 0, false);
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = share => (share > 0 && share < 0.0005 ? "<0.1%" : `${decimals(100 * share, 1, false)}%`);
const change = share => `${decimals(100 * share, Math.abs(share) < 1 ? 1 : 0, true)}%`;
const span = (low, high, format = figure) => (low == null || low === high ? "" : `${format(low)} to ${format(high)}`);
const moment = time => time.slice(0, 16).replace("T", " ").replace(" 00:00", "");
const sum = numbers => numbers.reduce((total, number) => total + number, 0);
const capital = text => text[0].toUpperCase() + text.slice(1);

const colour = model => `--colour: var(--${models.get(model)?.colour ?? (model === MEASURED ? "ink" : "random")})`;
const isBaseline = model => Boolean(models.get(model)?.baseline);

const SHORT_NAME = 16; // characters
const withBreaks = (text, breaks) => text.split(breaks).map((part, place) => [place > 0 && h("wbr"), part]);
// A short name never breaks. A long name breaks between its words where it can.
const nameText = text =>
  text.length <= SHORT_NAME
    ? h("bdi.short-name", null, text)
    : h("bdi.long-name", { title: text }, withBreaks(text, /(?<=[_./])/));
const name = model => h("span.model", { style: colour(model) }, nameText(model));

// Keeps a line from breaking within a date, and lets it break at the later underscores of a long name.
function prose(text) {
  if (typeof text !== "string") return text;
  const pieces = text.split(/(\d{4}-\d\d-\d\d)/);
  return pieces.map((piece, place) => (place % 2 ? h("time", null, piece) : withBreaks(piece, /(?<=\S{16}_)/)));
}
// One of nightrank's messages, which puts settings and commands between backticks.
const message = text =>
  text.split(/`([^`]+)`/).map((piece, place) => (place % 2 ? h("code", null, piece) : prose(piece)));
const paragraph = (kind, ...text) => text.some(Boolean) && h(`p.${kind}`, null, text.map(prose));
const bullets = sentences =>
  sentences.length > 0 &&
  h(
    "ul.points",
    null,
    sentences.map(sentence => h("li", null, prose(sentence))),
  );
const meaning = (term, text) => text && h("li", null, h("b", null, term), ` is ${text}.`);
const tag = (tone, text) => h(`span.tag.${tone}`, null, text);
const command = text => h("code.command", null, text);
const folded = (summary, ...content) => h("details", null, h("summary", null, summary), content);
const captioned = (title, chart) => h("figure", null, h("figcaption", null, h("span", null, title)), chart);
const controls = (...pickers) => h("div.controls", null, pickers);
const empty = (text, code) => h("p.empty", null, text, code && [" ", h("code", null, code)]);

// `options` are values, or pairs of a value and its text.
function picker(label, options, chosen, choose) {
  const pairs = options.map(option => (Array.isArray(option) ? option : [option, option]));
  const select = h(
    "select",
    { "data-control": label, "aria-label": label, onchange: () => choose(select.value) },
    pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
  return h("label.picker", null, label, select);
}

// These models, and after them every other model of the page.
const withTheRest = order => [...new Set([...order, ...models.keys()])];

// The models that have a value, with the best value first.
function ranked(valueOf, metric) {
  const sign = data.metrics[metric]?.higher_is_better === false ? 1 : -1;
  return [...models.keys()].filter(model => valueOf(model) != null).sort((a, b) => sign * (valueOf(a) - valueOf(b)));
}

const hasBetterEnd = metric => data.metrics[metric]?.higher_is_better != null;

// Whether a model has the best of the values, and they are not all the same.
function leads(model, valueOf, metric) {
  const [best, ...others] = ranked(valueOf, metric).map(valueOf);
  return hasBetterEnd(metric) && valueOf(model) === best && others.some(value => value !== best);
}
