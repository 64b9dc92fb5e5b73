// Tables, and their export. A column has a `head`, a `cell` to show for a row, and the `fields` that it exports.

// A table that would be too wide for paper continues below. Widths are in characters, beside the first column.
const PAPER_WIDTH = 91;
const COLUMN_WIDTH = 13;

// What the page shows as a percentage is exported as one, under a heading that says so.
function field(title, get, format) {
  if (format !== percent && format !== change) return [title, get];
  return [`${title} (%)`, row => (get(row) == null ? null : +(100 * get(row)).toPrecision(4))];
}

const column = (title, get, format, kind = "") => ({
  head: title,
  kind,
  fields: [field(title, get, format)],
  cell: row => (get(row) == null ? "–" : format(get(row))),
});
// Puts a model's name at the head of a column, and allows for a name that does not break.
const headed = (model, base, prefix = "") => ({
  ...base,
  head: [prefix, name(model)],
  width: model.length <= SHORT_NAME ? Math.max(COLUMN_WIDTH, model.length + 4) : SHORT_NAME,
});
const words = (title, get) =>
  column(title, get, text => (/\s/.test(text) ? h("bdi", null, text) : nameText(text)), "text");
const modelColumn = (get = model => model) => column("Model", get, name, "text");
const itemColumn = (id, title) => ({
  head: "Item",
  kind: "text",
  fields: [
    ["Item", id],
    ["Title", title],
  ],
  cell: row => [h("bdi", null, title(row) ?? id(row)), title(row) && [" ", h("small", null, id(row))]],
});

// A value with its interval beneath, which a spreadsheet gets as three columns.
function estimate(title, get, { format = figure, plot, isBest, tint, ends = ["low", "high"] } = {}) {
  return {
    head: title,
    tint,
    kind: plot ? "plotted" : "",
    fields: [title, ...ends.map(end => `${title} ${end}`)].map((heading, place) =>
      field(heading, row => get(row)?.[place], format),
    ),
    cell(row) {
      const [value, low, high] = get(row) ?? [];
      if (value == null && low == null) return "–";
      const shown = h(isBest?.(row) ? "b" : "span", null, value == null ? "no value" : format(value));
      const text = [shown, " ", h("small", null, span(low, high, format))];
      return plot ? h("div", null, h("span", null, text), plot(row)) : text;
    },
  };
}

// An estimate for each model, with a bar from 0. Bounds without a value are hatched.
function bars(title, get, among, options) {
  const top = Math.max(...among.flatMap(model => get(model) ?? []), 1e-12);
  const width = value => `${100 * Math.min(1, Math.max(0, value / top))}%`;
  function plot(model) {
    const [value, low, high] = get(model);
    return h(
      "span.track",
      { style: colour(model), "aria-hidden": true },
      value != null && h("i.fill", { style: `width: ${width(value)}` }),
      low != null &&
        h(value == null ? "i.bounds" : "i.whisker", { style: `left: ${width(low)}; right: ${width(top - high)}` }),
    );
  }
  return estimate(title, get, { plot, ...options });
}

// Splits columns evenly into the fewest blocks that each fit on paper.
function inBlocks(columns, number = 1) {
  const size = Math.ceil(columns.length / number);
  const blocks = columns.flatMap((_, place) => (place % size ? [] : [columns.slice(place, place + size)]));
  const fits = block => sum(block.map(shown => shown.width ?? COLUMN_WIDTH)) <= PAPER_WIDTH;
  return blocks.every(fits) ? blocks : inBlocks(columns, number + 1);
}

function table(title, columns, rows, classOf = row => (isBaseline(row) ? "baseline" : null)) {
  if (!rows.length) return null;
  const [first, ...others] = columns.filter(Boolean);
  const block = blockColumns =>
    h(
      "div.scroll",
      { tabindex: 0, role: "group", "aria-label": title },
      h(
        "table",
        null,
        h(
          "thead",
          null,
          h(
            "tr",
            null,
            [first, ...blockColumns].map(shown => h(`th.${shown.kind}`, { scope: "col" }, shown.head)),
          ),
        ),
        h(
          "tbody",
          null,
          rows.map(row =>
            h(
              "tr",
              { class: classOf(row) },
              h("th", { scope: "row" }, first.cell(row)),
              blockColumns.map(shown => h(`td.${shown.kind}`, { style: shown.tint?.(row) }, shown.cell(row))),
            ),
          ),
        ),
      ),
    );
  const fields = [first, ...others].flatMap(exported => exported.fields);
  const text = separator =>
    [fields.map(([heading]) => heading), ...rows.map(row => fields.map(([, get]) => get(row)))]
      .map(cells => cells.map(spreadsheetCell).join(separator))
      .join("\r\n");
  return h(
    "figure",
    null,
    h("figcaption", null, h("span", null, prose(title)), exportButtons(title, text)),
    inBlocks(others).map(block),
  );
}

// A number keeps seven digits. Text stays text: it holds no line break or tab, and an apostrophe keeps it from
// being a formula.
function spreadsheetCell(value) {
  if (typeof value === "number") return Number.isInteger(value) ? value : +value.toPrecision(7);
  if (typeof value !== "string") return value ?? "";
  const inert = value.replace(/[\p{Cc}\u2028\u2029]+/gu, " ").replace(/^(?=\s*[=+\-@＝＋－＠])/, "'");
  return /[",;]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function exportButtons(title, text) {
  const status = h("span", { role: "status" });
  async function copy() {
    status.textContent = await navigator.clipboard.writeText(text("\t")).then(
      () => "Copied",
      () => "Copying is blocked. Use CSV.",
    );
    setTimeout(() => (status.textContent = ""), 2000);
  }
  function save() {
    // Excel needs the byte order mark to read UTF-8.
    const href = URL.createObjectURL(new Blob(["\ufeff", text(",")], { type: "text/csv" }));
    h("a", {
      href,
      download: `${title
        .toLowerCase()
        .replace(/[^\p{L}\p{N}]+/gu, "-")
        .slice(0, 80)}.csv`,
    }).click();
  }
  return h(
    "span.export",
    null,
    status,
    navigator.clipboard && h("button", { onclick: copy, "aria-label": `Copy: ${title}` }, "Copy"), // absent over plain HTTP
    h("button", { onclick: save, "aria-label": `CSV: ${title}` }, "CSV"),
  );
}
