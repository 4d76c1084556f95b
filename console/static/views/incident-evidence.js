// What a person judges the finding by. Each section is a function of the view, and is left out when empty.

import { h } from "../dom.js";
import { list } from "../i18n.js";
import { severityBadge } from "../ui.js";
import { beforeAndAfter, bucket, onsetChart } from "./incident-charts.js";
import { aside, cell, code, diff, facts, isCleared, opening, panel, pill, place, queries, say, table, tableOf } from "./incident-parts.js";

const MAX_CHECKS = 3;
const MAX_TEAMS = 4;

function teams(owners) {
  const names = [...new Set(owners)].map((owner) => owner.replace(/^urn:li:corp\w+:/, ""));
  return list(names.length > MAX_TEAMS + 1 ? [...names.slice(0, MAX_TEAMS), say("more", { n: names.length - MAX_TEAMS })] : names);
}

/** The owners of what lies downstream, the farthest first: they are the ones who use the data. */
function downstream(view) {
  const reached = view.dark?.blast ? [] : view.track.nodes.filter((node) => node.hops > 0);
  return reached.sort((a, b) => b.hops - a.hops).flatMap((node) => node.owners);
}

/** The finding in a few words each. Several causes each have their own time, place and witness, further down. */
export function glance(view) {
  const { onset, where, witness } = view.causes.length === 1 ? view.causes[0] : {};
  const fix = view.remedies.find((remedy) => remedy.is_fix);
  return facts([
    ["since", onset?.began && (onset.unit === "id" ? `${onset.axis} ${onset.began}` : bucket(onset, onset.began))],
    ["where", where && h("code", {}, where)],
    ["witness", witness],
    ["patch", fix && [fix.title, h("div", { class: "muted small" }, fix.effects[0])]],
    [view.causes.length ? "affected" : "maybe_affected", teams(downstream(view))],
    ["routed_to", teams(view.owners)],
  ], "glance");
}

function checks(view) {
  const over = view.status === "resolved";
  // With no rows of the origin to show, the check's own are where the reader starts.
  const open = Boolean(view.grade) && !view.causes.some((cause) => cause.contrast);
  const one = (check) =>
    h("div", { class: "check", "data-key": check.id },
      h("div", { class: "bar" },
        h("h3", { class: "grow" }, h("code", {}, check.name)),
        !check.replay && check.failing_rows !== null && pill([over && `${say("back_then")}: `, say("failing", { count: check.failing_rows })], over ? "" : "bad")),
      check.replay ? beforeAndAfter(check.replay, over) : aside(check.error ?? (check.message === view.finding ? "" : check.message)),
      check.sample.length > 0 && h("details", { "data-key": `sample-${open}`, open },
        h("summary", {}, say("sample", { name: check.name })),
        table(check.name, check.columns, check.sample)));
  const rest = view.checks.slice(MAX_CHECKS);
  const repairs = view.causes.filter((cause) => cause.repair);
  return panel("checks", say(view.checks.some((check) => check.replay) ? "proof" : "checks"),
    over && (isCleared(view) ? h("p", { class: "notice good" }, say("cleared", { count: view.checks.length })) : h("p", { class: "notice" }, say("resolved_by_hand"))),
    view.checks.slice(0, MAX_CHECKS).map(one),
    rest.length > 0 && opening("rest", say("more", { n: rest.length }), rest.map(one)),
    repairs.map((cause) =>
      opening(cause.key, h("span", { class: "grow" }, h("strong", {}, say("repair")), " ", cause.repair),
        Object.values(cause.repair_sql).map(code),
        queries(view, cause.replays.flatMap((replay) => replay.queries)))),
    view.causes.map((cause) => cause.caveat && h("p", { class: "notice warn" }, cause.caveat)),
    view.metadata_only && !view.causes.some((cause) => cause.caveat) && aside(say("metadata_only")));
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

function onsets(view) {
  const charted = view.causes.filter(({ onset }) => onset && (onset.points.length || onset.segments.length));
  return charted.length > 0 && panel("onset", say("onset"),
    charted.map((cause) => [view.causes.length > 1 && h("p", {}, place(cause.name, cause.column)), onsetChart(cause)]));
}

/** One table for both kinds of rows, so that their columns line up. */
function contrast(cause) {
  const { columns, changed, faulty, sound } = cause.contrast;
  const [withIt, without] = cause.assumption ? ["changed", "unchanged"] : ["faulty", "sound"];
  const part = cause.rows > faulty.length && ` (${say("contrast.some", { n: faulty.length, of: cause.rows })})`;
  const group = (tone, title, rows) =>
    rows.length > 0 && h("tbody", { class: tone },
      h("tr", {}, h("th", { scope: "rowgroup", colspan: columns.length }, title)),
      rows.map((row) => h("tr", {}, row.map((value, index) => cell(value, changed.includes(columns[index]))))));
  const title = say("contrast", { name: cause.name });
  return panel("rows", title,
    cause.kind === "duplicates" && sound.length > 0 && aside(say("contrast.copies")),
    tableOf(title, columns, group("faulty", [say(`contrast.${withIt}`), part], faulty), group("sound", say(`contrast.${without}`), sound)));
}

function alarms(view) {
  return view.alarms.length > 0 && panel("alarms", say("alarms"), view.alarms.map((alarm) =>
    h("div", { class: "item" },
      h("p", {}, severityBadge(alarm.severity), " ", alarm.summary),
      facts([["threatens", alarm.models.map((reach) => reach.name || reach.model).join(", ")], ["next_step", alarm.next_step]]))));
}

export const evidence = (view) => [onsets(view), ...view.causes.filter((cause) => cause.contrast).map(contrast), changes(view), checks(view), alarms(view)];
