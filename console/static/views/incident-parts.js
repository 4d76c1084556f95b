// The small pieces that the incident page's sections share.

import { h } from "../dom.js";
import { t } from "../i18n.js";

const MAX_DIFF_LINES = 2000;

export const say = (key, vars) => t(`incident.${key}`, vars);
export const pill = (text, tone = "") => h("span", { class: ["badge", tone] }, text);
export const aside = (text) => (text ? h("p", { class: "muted" }, text) : null);
export const button = (action, text, attrs = {}) => h("button", { type: "button", class: "btn small", "data-action": action, "data-key": action, ...attrs }, text);

export const place = (name, column) => h("code", {}, column ? `${name}.${column}` : name);
export const nameOf = (view, id) => view.track.nodes.find((node) => node.id === id)?.name ?? id.replace(/^(source|model|seed|snapshot)\.[^.]+\./, "");
export const isCleared = (view) => view.status === "resolved" && !view.resolved_by_hand;
export const dataMayBeRight = (view) => view.causes.length > 0 && view.causes.every((cause) => cause.assumption);
export const sliceSize = ({ whole, rows, of }) => say(whole ? "slice.whole" : "slice.part", { rows, of });

/** Pairs of a string's key and a value. Those with no value are left out. */
export function facts(pairs, style = "facts") {
  return h("dl", { class: style }, pairs.filter(([, value]) => value).map(([key, value]) => h("div", { "data-key": key }, h("dt", {}, say(key)), h("dd", {}, value))));
}

export function panel(key, title, ...children) {
  return h("section", { class: `card panel panel-${key}`, "data-key": key }, h("h2", {}, title), ...children);
}

export function opening(key, summary, ...children) {
  return h("details", { "data-key": key }, h("summary", {}, summary), h("div", { class: "inside" }, ...children));
}

export const code = (text) => h("pre", { class: "sql" }, h("code", {}, text));

export const cell = (value, marked) => h("td", { class: [value === null && "muted", marked && "marked"] }, value === null ? "NULL" : String(value));

export function tableOf(label, columns, ...bodies) {
  return h("div", { class: "rows", tabindex: "0", role: "group", "aria-label": label },
    h("table", {}, h("thead", {}, h("tr", {}, columns.map((name) => h("th", { scope: "col" }, name)))), bodies));
}

export const table = (label, columns, rows) => tableOf(label, columns, h("tbody", {}, rows.map((row) => h("tr", {}, row.map((value) => cell(value))))));

/** The queries with these ids, each opening on its SQL and result. */
export function queries(view, ids) {
  const wanted = new Set(ids);
  return view.queries.filter((query) => wanted.has(query.id)).map((query) =>
    opening(query.id,
      [h("span", { class: "grow" }, query.purpose), h("span", { class: "muted" }, query.error ? say("error") : say("rows", { count: query.row_count }))],
      code(query.sql),
      query.error && h("p", { class: "notice bad" }, query.error),
      query.rows.length > 0 && table(query.purpose, query.columns, query.rows)));
}

/** A unified diff, with the line numbers of both sides. */
export function diff(text) {
  const lines = text.replace(/\n$/, "").split(/\r?\n/);
  let before = 0, after = 0, left = 0;
  const rows = lines.slice(0, MAX_DIFF_LINES).map((line) => {
    const hunk = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(line);
    if (hunk) [before, after, left] = [+hunk[1], +hunk[3], +(hunk[2] ?? 1) + +(hunk[4] ?? 1)];
    // A removed SQL comment starts with "---" too, so only the hunk's length tells it from a header.
    const kind = hunk || left <= 0 || line[0] === "\\" ? "meta" : ({ "+": "added", "-": "removed" }[line[0]] ?? "same");
    const numbers = [["removed", "same"].includes(kind) ? before++ : "", ["added", "same"].includes(kind) ? after++ : ""];
    left -= numbers.filter((n) => n !== "").length;
    return h("div", { class: `line ${kind}` },
      numbers.map((n) => h("span", { class: "number", "aria-hidden": "true" }, String(n))),
      h({ added: "ins", removed: "del" }[kind] ?? "span", {}, line));
  });
  return h("div", { class: "diff" }, rows, lines.length > MAX_DIFF_LINES && aside(say("more", { n: lines.length - MAX_DIFF_LINES })));
}
