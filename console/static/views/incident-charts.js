// The check before and after its repair, and when and where the fault began.

import { h, svg } from "../dom.js";
import { dateTime, number } from "../i18n.js";
import { aside, opening, say, table } from "./incident-parts.js";

const FORMATS = {
  hour: { month: "short", day: "numeric", hour: "numeric" },
  day: { dateStyle: "medium" },
  week: { dateStyle: "medium" },
  month: { month: "short", year: "numeric" },
  year: { year: "numeric" },
};

/** A count that is not zero stays visible, however small its share. */
const percent = (count, most, least) => (count ? Math.max((100 * count) / most, least) : 0);

function bar(...parts) {
  return svg("svg", { class: "meter", "aria-hidden": "true" }, parts.map(([tone, width]) => svg("rect", { class: tone, width: `${width}%`, height: "100%" })));
}

/** `over` puts the failure in the past. */
export function beforeAndAfter(replay, over) {
  const most = Math.max(replay.before ?? 0, replay.after ?? 0, 1);
  const side = (key, count, passes) =>
    h("div", { class: `side ${passes ? "passes" : "fails"}`, "data-key": key },
      h("span", { class: "muted" }, say(over && key === "before" ? "back_then" : key)),
      h("strong", {}, h("span", { "aria-hidden": true }, passes ? "✓ " : "✕ "), say(passes ? "passes" : over ? "failed" : "fails")),
      h("span", { class: "outcome" }, count === null ? say("error") : say("failing", { count })),
      bar([passes ? "good" : "faulty", count === null ? 100 : percent(count, most, 1)]));
  return h("div", { class: "sides" }, side("before", replay.before, false), h("span", { class: "arrow", "aria-hidden": "true" }, "→"), side("after", replay.after, replay.passes));
}

export function bucket(onset, x) {
  if (onset.unit === "id") return x;
  // The warehouse's own clock is shown, not the reader's.
  const [day, time = "00:00"] = x.split(/[T ]/);
  const iso = `${day}T${time.slice(0, 5)}Z`;
  return Number.isNaN(Date.parse(iso)) ? x : dateTime(iso, { ...FORMATS[onset.unit], timeZone: "UTC" });
}

function when(onset) {
  const { points } = onset;
  const most = Math.max(1, ...points.map((point) => point.rows));
  const step = 100 / points.length;
  const width = Math.min(step * 0.76, 7);
  const began = points.findIndex((point) => point.x === onset.began);
  const column = (tone, count, index) => {
    const height = percent(count, most, 2.5);
    return svg("rect", { class: tone, x: `${(index + 0.5) * step - width / 2}%`, width: `${width}%`, y: `${100 - height}%`, height: `${height}%`, rx: 1.5 });
  };
  const headline = began < 0 ? say("along", { axis: onset.axis }) : say("began", { at: bucket(onset, onset.began), axis: onset.axis });
  const counted = onset.measure !== "rows";
  const tip = (point) => `${bucket(onset, point.x)}: ${counted ? `${number(point.faulty)} / ` : ""}${number(point.rows)}`;
  return h("div", { class: "when" },
    h("h3", {}, headline),
    h("div", { class: "plot" },
      h("div", { class: "scale muted", "aria-hidden": "true" }, h("span", {}, number(most, { notation: "compact" })), h("span", {}, "0")),
      svg("svg", { role: "img", "aria-label": headline },
        began >= 0 && svg("rect", { class: "since", x: `${began * step}%`, width: `${100 - began * step}%`, height: "100%" }),
        began >= 0 && svg("line", { x1: `${began * step}%`, x2: `${began * step}%`, y2: "100%" }),
        points.map((point, index) => svg("g", {}, svg("title", {}, tip(point)), column("sound", point.rows, index), column("faulty", point.faulty, index)))),
      h("div", { class: "ends muted" }, [...new Set([points[0], points.at(-1)])].map((point) => h("span", {}, bucket(onset, point.x))))));
}

function where(onset) {
  const most = Math.max(1, ...onset.segments.map((point) => point.rows));
  return h("div", { class: "where" },
    h("h3", {}, say("by", { column: onset.segment })),
    h("ul", { class: "plain" }, onset.segments.map((point) =>
      h("li", { class: point.faulty ? "hit" : "muted" },
        h("span", { class: "grow" }, point.x),
        h("span", {}, `${number(point.faulty)} / ${number(point.rows)}`),
        bar(["sound", percent(point.rows, most, 1)], ["faulty", percent(point.faulty, most, 1)])))));
}

export function onsetChart({ key, onset, history }) {
  const counted = onset.measure !== "rows";
  const names = [say("measure.rows"), ...(counted ? [say(`measure.${onset.measure}`)] : [])];
  const rows = onset.points.map((point) => [bucket(onset, point.x), point.rows, point.faulty].slice(0, names.length + 1));
  return h("div", { class: "onset", "data-key": key },
    h("div", { class: "charts" }, rows.length > 0 && when(onset), onset.segments.length > 0 && where(onset)),
    h("ul", { class: "legend" }, names.map((name, index) => h("li", { class: index ? "faulty" : "sound" }, name))),
    aside(history),
    rows.length > 0 && opening("figures", say("as_table"), table(say("onset"), [onset.axis, ...names], rows)));
}
