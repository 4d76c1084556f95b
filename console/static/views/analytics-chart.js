// Small charts. Shapes are placed in per cent and labels are HTML, so text keeps its size at any width.

import { h, svg } from "../dom.js";
import { number, t } from "../i18n.js";

const MAX_BAR = 4;

/**
 * `series` is [{name, values}], one value or null for each of `labels`. Bars stack; a line joins the values
 * that exist. The same figures are in a table under the chart.
 */
export function chart({ id, title, labels, heading, series, legend = series.length > 1, line = false, format = number, unit = () => 1 }) {
  const totals = labels.map((_, at) => series.reduce((sum, { values }) => sum + (values[at] ?? 0), 0));
  const peak = Math.max(...totals);
  const top = unit(peak) * roundUp(peak / unit(peak));
  const slot = 100 / labels.length;
  const scale = { slot, x: (at) => (at + 0.5) * slot, y: (value) => 100 - (100 * value) / top };
  const cells = (at) => series.map(({ values }) => (values[at] == null ? "–" : format(values[at])));
  const tip = (at) => [labels[at], ...cells(at).map((text, which) => `${series[which].name}: ${text}`)].join("\n");
  const description = t("analytics.chart", { title, from: labels[0], to: labels.at(-1), peak: format(peak) });
  return h(
    "figure",
    { class: "mini" },
    legend && h("p", { class: "mini-legend" }, series.map(({ name }, which) => h("span", { class: `series-${which}` }, name))),
    h(
      "div",
      { class: "mini-plot" },
      h("div", { class: "mini-y", "aria-hidden": true }, [top, top / 2, 0].map((value) => h("span", null, value ? format(value) : number(0)))),
      svg(
        "svg",
        { role: "img", "aria-label": description },
        labels.map((_, at) => svg("rect", { class: "mini-slot", ...percents({ x: at * slot, width: slot, height: 100 }) }, svg("title", null, tip(at)))),
        [0, 50, 100].map((y) => svg("line", { class: "mini-grid", ...percents({ x2: 100, y1: y, y2: y }) })),
        line ? curve(series[0].values, scale) : bars(series, scale),
      ),
      h("div", { class: "mini-x", "aria-hidden": true }, h("span", null, labels[0]), labels.length > 1 && h("span", null, labels.at(-1))),
    ),
    h(
      "details",
      null,
      h("summary", { "data-key": `figures ${id}` }, t("analytics.figures"), h("span", { class: "sr-only" }, `: ${title}`)),
      table(title, [heading, ...series.map(({ name }) => name)], labels.map((label, at) => [label, ...cells(at)]).reverse()),
    ),
  );
}

/** The first column names the row, and the others are aligned as numbers. */
export function table(label, headings, rows) {
  return h(
    "div",
    { class: "mini-table", tabindex: 0, role: "group", "aria-label": label, "data-key": `table ${label}` },
    h(
      "table",
      null,
      h("thead", null, h("tr", null, headings.map((text, at) => h("th", { scope: "col", class: at > 0 && "num" }, text)))),
      h("tbody", null, rows.map((row) => h("tr", null, row.map((cell, at) => h("td", { class: at > 0 && "num" }, cell))))),
    ),
  );
}

function curve(values, { x, y }) {
  const points = values.flatMap((value, at) => (value == null ? [] : [{ cx: x(at), cy: y(value) }]));
  const segment = (to, at) => svg("line", percents({ x1: points[at].cx, y1: points[at].cy, x2: to.cx, y2: to.cy }));
  const dot = (point) => svg("circle", { ...percents(point), r: points.length > 40 ? 1 : 2 });
  return svg("g", { class: "mini-line series-0" }, points.slice(1).map(segment), points.map(dot));
}

function bars(series, { slot, x, y }) {
  const width = Math.min(slot * 0.7, MAX_BAR);
  const stacked = [];
  return series.map(({ values }, which) => {
    const bar = (value, at) => {
      stacked[at] = (stacked[at] ?? 0) + value;
      return value > 0 && svg("rect", percents({ x: x(at) - width / 2, y: y(stacked[at]), width, height: 100 - y(value) }));
    };
    return svg("g", { class: `mini-bars series-${which}` }, values.map(bar));
  });
}

/** A round number whose half is whole. */
function roundUp(value) {
  const size = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return size * [2, 4, 6, 8, 10].find((step) => step * size >= value);
}

const percents = (attrs) => Object.fromEntries(Object.entries(attrs).map(([name, value]) => [name, `${value.toFixed(3)}%`]));
