// The sections that say what was found, and how. Each is a function of the view, and is left out when empty.

import { h } from "../dom.js";
import { duration, number, percent, usd } from "../i18n.js";
import { gradeBadge, severityBadge } from "../ui.js";
import { beforeAndAfter, onsetChart } from "./incident-charts.js";
import { aside, code, diff, opening, panel, pill, queries, say, table } from "./incident-parts.js";

const MAX_CHECKS = 3;
const MAX_SUSPECTS = 4;

const place = (name, column) => h("code", {}, column ? `${name}.${column}` : name);
const nameOf = (view, id) => view.track.nodes.find((node) => node.id === id)?.name ?? id.replace(/^(source|model|seed|snapshot)\.[^.]+\./, "");
const facts = (pairs) => h("dl", { class: "facts" }, pairs.filter(([, value]) => value).map(([key, value]) => [h("dt", {}, say(key)), h("dd", {}, value)]));

function checks(view) {
  const one = (check) =>
    h("div", { class: "check", "data-key": check.id },
      h("div", { class: "bar" },
        h("h3", { class: "grow" }, h("code", {}, check.name)),
        !check.replay && check.failing_rows !== null && pill(say("failing", { count: check.failing_rows }), "bad")),
      check.replay ? beforeAndAfter(check.replay) : aside(check.error ?? (check.message === view.finding ? "" : check.message)));
  const rest = view.checks.slice(MAX_CHECKS);
  const repairs = view.causes.filter((cause) => cause.repair);
  return panel("checks", say(view.checks.some((check) => check.replay) ? "proof" : "checks"),
    view.checks.slice(0, MAX_CHECKS).map(one),
    rest.length > 0 && opening("rest", say("more", { n: rest.length }), rest.map(one)),
    repairs.map((cause) =>
      opening(cause.key, h("span", { class: "grow" }, h("strong", {}, say("repair")), " ", cause.repair),
        Object.values(cause.repair_sql).map(code),
        queries(view, cause.replays.flatMap((replay) => replay.queries)))),
    view.causes.map((cause) => cause.caveat && h("p", { class: "notice warn" }, cause.caveat)),
    view.metadata_only && !view.causes.some((cause) => cause.caveat) && aside(say("metadata_only")));
}

function onsets(view) {
  const charted = view.causes.filter(({ onset }) => onset && (onset.points.length || onset.segments.length));
  return charted.length > 0 && panel("onset", say("onset"),
    charted.map((cause) => [view.causes.length > 1 && h("p", {}, place(cause.name, cause.column)), onsetChart(cause)]));
}

function changes(view) {
  const changed = view.causes.filter((cause) => cause.change).map((cause) => cause.change);
  return changed.length > 0 && panel("change", say("change"), changed.map((change) => [
    h("div", { class: "bar" },
      h("code", { class: "grow" }, change.path),
      h("span", { class: "muted" }, [change.commit?.slice(0, 8), change.author, say("compared", { with: change.compared_with })].filter(Boolean).join(" · "))),
    diff(change.diff.replace(/^--- .*\n\+\+\+ .*\n/, "")),
  ]));
}

function alarms(view) {
  return view.alarms.length > 0 && panel("alarms", say("alarms"), view.alarms.map((alarm) =>
    h("div", { class: "item" },
      h("p", {}, severityBadge(alarm.severity), " ", alarm.summary),
      facts([["threatens", alarm.models.map((reach) => reach.name || reach.model).join(", ")], ["next_step", alarm.next_step]]))));
}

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

function trace(view) {
  // With no cause, the rows are where the reader has to start.
  const samples = view.grade && !view.causes.length ? view.checks.filter((check) => check.sample.length).slice(0, MAX_CHECKS) : [];
  const several = new Set(view.slices.map((slice) => slice.check)).size > 1;
  const row = (slice) => [
    nameOf(view, slice.asset),
    slice.whole ? say("slice.whole", { of: slice.of }) : say("slice.part", { rows: slice.rows, of: slice.of }),
    ...(several ? [view.checks.find((check) => check.id === slice.check)?.name ?? slice.check] : []),
  ];
  const columns = ["slice.asset", "slice.rows", ...(several ? ["role.check"] : [])].map((key) => say(key));
  const slices = view.slices.length > 0 && table(say("slices"), columns, view.slices.map(row));
  return samples.length + view.slices.length > 0 && panel("trace", say("slices"),
    samples.map((check) => [h("h3", {}, say("sample", { name: check.name })), table(check.name, check.columns, check.sample)]),
    slices && view.causes.length ? opening("slices", say("as_table"), slices) : slices);
}

function openChanges(view) {
  const items = view.changes.map((change) =>
    h("div", { class: "item" }, h("p", {}, place(nameOf(view, change.asset), change.column), " ", change.summary), aside(change.reason)));
  const rest = view.causes.length && items.length > MAX_SUSPECTS + 1 ? items.splice(MAX_SUSPECTS) : [];
  return items.length > 0 && panel("open-changes", say("open_changes"), items, rest.length > 0 && opening("rest", say("more", { n: rest.length }), rest));
}

function ruledOut(view) {
  const suspects = view.ruled_out.map((suspect) =>
      opening(`${suspect.asset}|${suspect.column}|${suspect.suspicion}`,
        h("span", { class: "grow" },
          h("span", { class: "suspect" }, place(nameOf(view, suspect.asset), suspect.column)),
          h("span", { class: "muted" }, suspect.suspicion.replace(`${nameOf(view, suspect.asset)}: `, ""))),
        h("p", {}, suspect.reason),
        queries(view, suspect.queries)));
  // With no cause, this list is the finding, and is shown whole.
  const rest = view.causes.length && suspects.length > MAX_SUSPECTS + 1 ? suspects.splice(MAX_SUSPECTS) : [];
  return suspects.length + view.limits.length > 0 && panel("ruled-out", say(suspects.length ? "ruled_out" : "limits"),
    h("div", { class: "list" }, suspects, rest.length > 0 && opening("rest", say("more", { n: rest.length }), h("div", { class: "list" }, rest))),
    view.limits.map((limit) => h("p", { class: "notice warn" }, limit)));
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

function remedies(view) {
  return view.remedies.length > 0 && panel("remedies", say("stage.remedies"), h("div", { class: "list" }, view.remedies.map((remedy) =>
    opening(remedy.id,
      [h("span", { class: "grow" }, remedy.title), remedy.is_fix && pill(say(remedy.contains_only ? "contains" : "tested"), "good")],
      remedy.detail && h("p", {}, remedy.detail),
      remedy.diff && diff(remedy.diff),
      facts([["effects", remedy.effects.length > 0 && remedy.effects.map((effect) => h("p", {}, effect))]]),
      remedy.sql && [aside(say("untested")), code(remedy.sql)],
      remedy.command && code(remedy.command),
      aside(remedy.rank_reason)))));
}

function stages(view) {
  const one = (stage) => {
    const lines = view.timeline.filter((moment) => moment.stage === stage.name);
    const samples = stage.name === "evidence" ? view.checks.filter((check) => check.sample.length) : [];
    const seconds = stage.ended_at && (new Date(stage.ended_at) - new Date(stage.started_at)) / 1000;
    const spent = [stage.queries.length > 0 && say("queries", { count: stage.queries.length }), seconds >= 0.05 && duration(seconds)];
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

export const proof = (view) => [checks, changes, onsets, alarms, diagnosis, trace, openChanges, ruledOut, steps, remedies, stages].map((section) => section(view));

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
    view.recalls.map((recall) => [
      h("p", {}, (recall.proved || recall.verified || recall.same_cause) && [pill(say("hit"), "good"), " "], recall.text),
      [["earlier_verdict", recall.verdict], ["earlier_remedy", recall.remedy]].map(([key, text]) => text && h("p", {}, h("strong", {}, say(key)), " ", text)),
    ]),
    view.memory_notes.map(aside));
}
