// The sections that say how the finding was reached. Each is a function of the view, and is left out when empty.

import { h } from "../dom.js";
import { duration, number, percent, usd } from "../i18n.js";
import { gradeBadge } from "../ui.js";
import { aside, code, facts, nameOf, opening, panel, pill, place, queries, say, sliceSize, table } from "./incident-parts.js";

const MAX_SUSPECTS = 4;
const MAX_SLICES = 12;

function diagnosis(view) {
  const { causes, diagnosis: written } = view;
  const one = (cause) =>
    h("div", { class: "item", "data-key": cause.key },
      h("p", {}, gradeBadge(cause.grade), " ", place(cause.name, cause.column)),
      causes.length > 1 && h("p", {}, cause.summary),
      facts([
        ["where", cause.where && h("code", {}, cause.where)],
        ["share", causes.length > 1 && cause.share !== null && percent(cause.share)],
        ["witness", cause.witness],
        ["assumption", cause.assumption],
      ]),
      cause.assumption && h("p", { class: "notice" }, say("code_follows")));
  return (written || causes.length > 0) && panel("diagnosis", say("stage.diagnosis"),
    causes.map(one),
    written && facts([["mechanism", written.mechanism], ["impact", written.impact], ["next_step", written.next_step]]),
    written && written.author !== "template" && aside(say("written_by", { name: written.author })),
    aside(written?.fallback_reason));
}

/** The assets on a cause's path come first, from the origin on. */
function trace(view) {
  const path = view.causes.flatMap((cause) => cause.path);
  const hop = (slice) => (path.includes(slice.asset) ? path.indexOf(slice.asset) : path.length);
  const several = new Set(view.slices.map((slice) => slice.check)).size > 1;
  const row = (slice) => [
    nameOf(view, slice.asset),
    sliceSize(slice),
    ...(several ? [view.checks.find((check) => check.id === slice.check)?.name ?? slice.check] : []),
  ];
  const columns = ["slice.asset", "slice.rows", ...(several ? ["role.check"] : [])].map((key) => say(key));
  const rows = view.slices.toSorted((a, b) => hop(a) - hop(b)).map(row);
  const rest = rows.splice(MAX_SLICES);
  const more = say("more", { n: rest.length });
  return rows.length > 0 && panel("trace", say("slices"),
    table(say("slices"), columns, rows),
    rest.length > 0 && opening("rest", more, table(more, columns, rest)));
}

/** With no cause, such a list is the finding, and is shown whole. */
function folded(view, items) {
  if (!view.causes.length || items.length <= MAX_SUSPECTS + 1) return items;
  const rest = items.slice(MAX_SUSPECTS);
  return [items.slice(0, MAX_SUSPECTS), opening("rest", say("more", { n: rest.length }), h("div", { class: "list" }, rest))];
}

function notRuledOut(view) {
  const changes = view.changes.map((change) =>
    h("div", { class: "item" }, h("p", {}, place(nameOf(view, change.asset), change.column), " ", change.summary), aside(change.reason)));
  return changes.length + view.limits.length > 0 && panel("open-changes", say("unsettled"),
    changes.length > 0 && [h("h3", {}, say("open_changes")), folded(view, changes)],
    view.limits.length > 0 && [h("h3", {}, say("limits")), view.limits.map((limit) => h("p", { class: "notice warn" }, limit))]);
}

function ruledOut(view) {
  const suspects = view.ruled_out.map((suspect) =>
    opening(`${suspect.asset}|${suspect.column}|${suspect.suspicion}`,
      h("span", { class: "grow" },
        h("span", { class: "suspect" }, place(nameOf(view, suspect.asset), suspect.column)),
        h("span", { class: "muted" }, suspect.suspicion.replace(`${nameOf(view, suspect.asset)}: `, ""))),
      h("p", {}, suspect.reason),
      queries(view, suspect.queries)));
  return suspects.length > 0 && panel("ruled-out", say("ruled_out"), h("div", { class: "list" }, folded(view, suspects)));
}

function steps(view) {
  return view.steps.length > 0 && panel("steps", say("steps"), h("div", { class: "list" }, view.steps.map((step) =>
    opening(`step-${step.number}`,
      [h("span", { class: "grow" }, `${step.number}. `, step.tool && h("code", {}, step.tool), " ", step.outcome), step.grade && gradeBadge(step.grade)],
      step.thought && facts([["thought", step.thought]]),
      Object.keys(step.arguments).length > 0 && code(Object.entries(step.arguments).map(([name, value]) => `${name}: ${value}`).join("\n")),
      aside([step.model, step.tokens > 0 && say("tokens", { n: step.tokens }), step.usd > 0 && usd(step.usd), ...step.failovers].filter(Boolean).join(" · ")),
      queries(view, step.queries)))));
}

function stages(view) {
  const one = (stage) => {
    const lines = view.timeline.filter((moment) => moment.stage === stage.name);
    const samples = stage.name === "evidence" ? view.checks.filter((check) => check.sample.length) : [];
    const seconds = stage.ended_at && (new Date(stage.ended_at) - new Date(stage.started_at)) / 1000;
    // A query that ran twice is listed once, and counts twice in the case's total.
    const count = stage.cost.warehouse_queries;
    const spent = [count > 0 && say("queries", { count }), seconds >= 0.05 && duration(seconds)];
    return opening(`stage-${stage.name}`,
      [
        h("span", { class: ["dot", stage.state], "aria-hidden": true }),
        h("strong", { class: "name" }, say(`stage.${stage.name}`)),
        h("span", { class: "grow muted gist" }, stage.state === "done" ? stage.summary : say(`state.${stage.state}`)),
        h("span", { class: "muted small" }, spent.filter(Boolean).join(" · ")),
      ],
      lines.map((moment) => h("p", {}, h("span", { class: "muted mono" }, `+${duration(moment.offset)}`), " ", moment.text)),
      samples.map((check) => [h("h3", {}, say("sample", { name: check.name })), table(check.name, check.columns, check.sample)]),
      h("div", { class: "list", "data-key": "queries" }, queries(view, stage.queries)),
      !lines.length && !stage.queries.length && aside(say("nothing")));
  };
  const audit = view.audit.map((entry) => [entry.action, entry.outcome, entry.by, entry.detail]);
  return panel("stages", say("stages"),
    h("div", { class: "list" }, view.stages.map(one),
      audit.length > 0 && opening("audit", say("audit"), table(say("audit"), ["action", "outcome", "who", "detail"].map((key) => say(`audit.${key}`)), audit))));
}

export const proof = (view) => [diagnosis, trace, notRuledOut, ruledOut, steps, stages].map((section) => section(view));

export function counts({ cost }) {
  const count = (key, value) => h("div", { class: "stat", "data-key": key }, h("dt", {}, say(`count.${key}`)), h("dd", {}, value));
  return h("dl", { class: "card counts", "data-key": "counts" },
    count("queries", number(cost.warehouse_queries)),
    count("write_backs", number(cost.write_backs)),
    count("llm_calls", number(cost.llm_calls)),
    count("usd", `${cost.unpriced_calls ? "≥ " : ""}${usd(cost.usd)}`));
}

export function memory(view) {
  const earlier = [["recurrence", view.recurrence_of], ["muted_by", view.muted_by]].filter(([, id]) => id);
  const link = (id) => (view.recorded ? h("code", {}, id) : h("a", { class: "mono", href: `#/case/${encodeURIComponent(id)}` }, id));
  return earlier.length + view.recalls.length + view.memory_notes.length > 0 && panel("memory", say("memory"),
    earlier.map(([key, id]) => h("p", {}, say(key), " ", link(id))),
    view.muted_by && view.owners.length > 0 && aside(say("muted_context")),
    view.recalls.map((recall) => [
      h("p", {}, (recall.proved || recall.verified || recall.same_cause) && [pill(say("hit"), "good"), " "], recall.text),
      [["earlier_verdict", recall.verdict], ["earlier_remedy", recall.remedy]].map(([key, text]) => text && h("p", {}, h("strong", {}, say(key)), " ", text)),
    ]),
    view.memory_notes.map(aside));
}
