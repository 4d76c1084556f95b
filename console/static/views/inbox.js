// The inbox. The server filters and orders; the page reads it again whenever a case changes.

import { get } from "../api.js";
import { fill, h, refill } from "../dom.js";
import { has, list, number, t } from "../i18n.js";
import { live } from "../live.js";
import { setQuery } from "../router.js";
import { announce, caseHref, emptyState, errorNotice, gradeBadge, icon, segmented, setTitle, severityBadge, statusBadge, timeAgo } from "../ui.js";

const PAGE = 50;
const MAX_LIMIT = 500;
const MAX_SEARCH = 200;
const TYPING_MS = 150;
const CLOSED = ["resolved", "dismissed"];
const GROUPS = { awaiting_verdict: ["awaiting_verdict"], investigating: ["investigating"], acknowledged: ["acknowledged"], closed: CLOSED };
const CHOICES = {
  status: ["open", "closed"],
  grade: ["proven", "verified", "unexplained"],
  severity: ["critical", "high", "medium", "low"],
};

export function mount(root, params, kept) {
  const filters = { q: (params.q ?? "").slice(0, MAX_SEARCH) };
  for (const name of Object.keys(CHOICES)) filters[name] = each(params[name]).join();
  kept.wanted ??= PAGE;
  let typing = null;
  let said = null;
  const summary = h("p", { class: "muted" });
  const toolbar = h("div", { class: "inbox-tools", role: "search" });
  const problem = h("div", { hidden: true });
  const results = h("div", { class: "stack" }, h("p", { class: "muted" }, t("inbox.loading")));

  function change(changes) {
    Object.assign(filters, changes);
    kept.wanted = PAGE;
    setQuery(filters);
    feed.refresh();
  }

  function drawToolbar() {
    const oninput = ({ target }) => {
      clearTimeout(typing);
      typing = setTimeout(change, TYPING_MS, { q: target.value });
    };
    const onkeyup = ({ key, isComposing }) => key === "ArrowDown" && !isComposing && results.querySelector("[data-row]")?.focus();
    const search = h("input", { type: "search", value: filters.q, maxlength: MAX_SEARCH, placeholder: t("inbox.search.hint"), "aria-label": t("inbox.search"), "data-search": true, oninput, onkeyup });
    const select = (name) =>
      h(
        "select",
        { "aria-label": t(`inbox.${name}`), onchange: ({ target }) => change({ [name]: target.value }) },
        options(name, filters[name]).map(([value, text]) => h("option", { value, selected: value === filters[name] }, text)),
      );
    // A phone folds the filters away, to leave its room to the cases.
    const unfolded = Boolean(filters.status || filters.grade || filters.severity);
    const fold = h("button", { class: "btn inbox-fold", type: "button", "aria-expanded": unfolded }, t("inbox.filters"));
    fold.addEventListener("click", () => fold.setAttribute("aria-expanded", fold.getAttribute("aria-expanded") === "false"));
    fill(
      toolbar,
      h("div", { class: "inbox-search" }, icon("search"), search, h("kbd", { "aria-hidden": true }, "/")),
      fold,
      segmented(t("inbox.status"), options("status", filters.status), filters.status, (status) => change({ status })),
      select("severity"),
      select("grade"),
    );
  }

  function clear() {
    change({ q: "", status: "", grade: "", severity: "" });
    drawToolbar();
    toolbar.querySelector("input").focus();
  }

  function more() {
    kept.wanted += PAGE;
    // The button may be gone after this page, and the new rows follow the last one.
    [...results.querySelectorAll("[data-row]")].at(-1).focus();
    feed.refresh();
  }

  function draw({ cases, counts, total, next_cursor }) {
    const filtered = Object.values(filters).some(Boolean);
    const waiting = counts.awaiting_verdict;
    const unused = !total && !filtered;
    const text = filtered ? t("inbox.matching", { count: total }) : t(waiting ? "inbox.waiting" : "inbox.calm", { count: waiting });
    if (said !== null && said !== text) announce(text);
    said = text;
    fill(summary, !unused && text);
    setTitle(waiting && !filtered ? `(${number(waiting)}) ${t("nav.inbox")}` : t("nav.inbox"));
    fill(problem).hidden = true;
    toolbar.hidden = unused && !toolbar.contains(document.activeElement);
    refill(
      results,
      Object.keys(GROUPS).map((name) => group(name, cases, counts, statusesOf(filters))),
      unused && welcome(),
      !total && filtered && emptyState("search", t("inbox.none"), h("button", { class: "btn", "data-key": "clear", onclick: clear }, t("inbox.clear"))),
      next_cursor && h("button", { class: "btn inbox-more", "data-key": "more", onclick: more }, t("inbox.more", { shown: cases.length, total })),
    );
  }

  function fail(error) {
    fill(problem, errorNotice(error, feed.refresh)).hidden = false;
    if (said === null) fill(results);
  }

  drawToolbar();
  fill(root, h("div", { class: "page-head" }, h("h1", null, t("nav.inbox")), summary), toolbar, problem, results);
  const feed = live({ read: () => read(filters, kept.wanted), draw, fail, pauseMs: 300 });
  return () => {
    clearTimeout(typing);
    feed.stop();
  };
}

/** A filter's values, read as the API reads them. */
const each = (filter = "") => [...new Set(filter.split(/[\s,]+/).filter(Boolean))];
const statusesOf = ({ status }) => each(status).flatMap((name) => (name === "closed" ? CLOSED : name));

/** The usual choices, and the one in the address, which may have several values. The server judges those. */
function options(name, chosen) {
  const word = (value) => t([`inbox.${name}.${value}`, `${name}.${value}`].find(has) ?? value);
  const text = (choice) => list(each(choice || "any").map(word), { type: "disjunction" });
  return [...new Set(["", ...CHOICES[name], chosen])].map((choice) => [choice, text(choice)]);
}

async function read(filters, wanted) {
  const query = { ...filters, status: statusesOf(filters).join() };
  const cases = new Map(); // A case that moves between two reads could be on both pages.
  let page;
  do {
    page = await get("/api/inbox", { ...query, limit: Math.min(MAX_LIMIT, wanted - cases.size), cursor: page?.next_cursor });
    for (const found of page.cases) cases.set(found.id, found);
  } while (page.next_cursor && cases.size < wanted);
  return { ...page, cases: [...cases.values()] };
}

function group(name, cases, counts, asked) {
  const members = cases.filter(({ status }) => GROUPS[name].includes(status));
  if (!members.length) return null;
  // The server counts every status, whichever was asked for.
  const named = GROUPS[name].filter((status) => asked.includes(status));
  const count = (named.length ? named : GROUPS[name]).reduce((sum, status) => sum + counts[status], 0);
  const title = name === "closed" ? h("span", { class: "status" }, t("inbox.status.closed")) : statusBadge(name);
  return h(
    "section",
    { class: ["inbox-group", name] },
    h("h2", null, title, " ", h("span", { class: "muted" }, number(count))),
    h("ul", { class: "plain" }, members.map(row)),
  );
}

function row(found) {
  const facts = [
    found.origin && h("code", null, found.origin),
    found.origin && (found.check_count === 1 ? found.checks[0] : t("inbox.checks", { count: found.check_count })),
    found.blast_radius > 0 && t("inbox.downstream", { count: found.blast_radius }),
    found.owners.join(", "),
    found.promoted > 0 && t("inbox.promoted", { count: found.promoted }),
    h("code", null, found.id),
  ];
  const flags = [
    CLOSED.includes(found.status) && statusBadge(found.status),
    found.pending_proposals > 0 && h("span", { class: "badge warn" }, t("inbox.proposals", { count: found.pending_proposals })),
    found.recurrence_of && h("span", { class: "badge" }, t("inbox.repeat")),
    found.by_patrol && h("span", { class: "badge" }, t("inbox.patrol")),
  ];
  return h(
    "li",
    null,
    h(
      "a",
      { class: "inbox-row", href: caseHref(found.id), "data-row": true, "data-key": `case ${found.id}` },
      h("span", { class: "inbox-severity" }, severityBadge(found.severity)),
      h("span", { class: "inbox-title" }, found.origin ? found.title : t("inbox.failed", { checks: found.title })),
      h("span", { class: "inbox-facts" }, facts.filter(Boolean).map((fact) => h("span", null, fact))),
      // Until the search ends, the stored grade is only its default.
      h("span", { class: "inbox-flags" }, flags, found.status !== "investigating" && gradeBadge(found.grade)),
      timeAgo(found.opened_at),
    ),
  );
}

function welcome() {
  const step = (command) => [h("dt", null, h("code", null, `rootcase ${command}`)), h("dd", null, t(`inbox.start.${command}`))];
  return emptyState(
    "inbox",
    t("inbox.empty"),
    h("p", null, t("inbox.empty.help")),
    h("dl", { class: "inbox-start" }, ["baseline", "investigate", "patrol"].map(step)),
    h("a", { class: "btn primary", href: "#/replay", "data-key": "replay" }, icon("replay"), t("inbox.empty.replay")),
  );
}
