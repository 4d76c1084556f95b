// The components that views share. Their styles are in base.css.

import { whenReachable } from "./api.js";
import { h, svg } from "./dom.js";
import { ago, dateTime, t } from "./i18n.js";

const ICONS = {
  proven: "M3 8.5l3.2 3.2L13 4.8",
  verified: "M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM8 7.5v1",
  unexplained: "M5.6 5.8a2.4 2.4 0 113.6 2.1C8.4 8.4 8 8.9 8 9.8M8 12.7v.1",
  inbox: "M2 9l1.8-6h8.4L14 9v4H2zM2 9h3.5l1 1.8h3L10.5 9H14",
  analytics: "M2.5 2.5v11h11M5.5 11V8M8.5 11V4.5M11.5 11V6.5",
  ask: "M2.5 3h11v8H7.5L4.5 13.5V11h-2z",
  replay: "M5 3l8 5-8 5z",
  search: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.4 10.4L14 14",
  mic: "M6 4a2 2 0 014 0v4a2 2 0 01-4 0zM3.5 7.5a4.5 4.5 0 009 0M8 12v2",
  speaker: "M2 6h2.5L8 3v10l-3.5-3H2zM10.5 6a3 3 0 010 4M12.5 4a6 6 0 010 8",
  external: "M6.5 3.5H3V13h9.5V9.5M9 2.5h4.5V7M13.5 2.5l-6 6",
  leave: "M6.5 2.5H3v11h3.5M6.5 8H14M11 5l3 3-3 3",
  settings: "M2 4.5h7M12 4.5h2M2 11.5h2M7 11.5h7M9 4.5a1.5 1.5 0 103 0 1.5 1.5 0 00-3 0zM4 11.5a1.5 1.5 0 103 0 1.5 1.5 0 00-3 0z",
};

export const icon = (name) => svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: ICONS[name] }));

export function gradeBadge(grade) {
  return h("span", { class: ["badge", grade], title: t(`grade.${grade}.means`) }, icon(grade), t(`grade.${grade}`));
}

export const statusBadge = (status) => h("span", { class: ["status", status] }, t(`status.${status}`));
export const severityBadge = (severity) => severity && h("span", { class: ["badge", severity] }, t(`severity.${severity}`));

/** How long ago. The shell keeps it current. */
export const timeAgo = (at) => h("time", { datetime: at, title: dateTime(at), "data-ago": true }, ago(at));

export function emptyState(name, title, ...body) {
  return h("div", { class: "empty" }, icon(name), h("h2", null, title), body);
}

/** One that says the server is away ends when the server is back: it runs `retry`, or else just goes. */
export function errorNotice(error, retry) {
  const again = retry && h("button", { class: "btn small", type: "button", onclick: retry }, t("error.retry"));
  const notice = h("div", { class: "notice bad", role: "alert" }, h("span", null, error.message), again);
  if (error.unreachable) whenReachable(() => notice.isConnected && (retry ? retry() : notice.remove()));
  return notice;
}

/** Says something to screen readers without moving the focus. */
export function announce(text) {
  document.getElementById("announcer").textContent = text;
}

export function setTitle(text) {
  document.title = `${text} · Rootcase`;
}

/** One choice among a few, as radio buttons. `options` holds [value, label] pairs. */
export function segmented(label, options, chosen, onChoose) {
  const option = ([value, text]) =>
    h("label", null, h("input", { type: "radio", name: label, value, checked: value === chosen, onchange: () => onChoose(value) }), h("span", null, text));
  return h("div", { class: "segmented", role: "radiogroup", "aria-label": label }, options.map(option));
}

export function stat(label, value, note) {
  return h("div", { class: "stat" }, h("dt", null, label), h("dd", null, value), note && h("dd", { class: "note" }, note));
}

export const caseHref = (id) => `#/case/${encodeURIComponent(id)}`;
