// The verdict and the proposals: what the page shows of them, and how it sends them.

import { post, whenReachable } from "../api.js";
import { h } from "../dom.js";
import { dateTime, list } from "../i18n.js";
import { recall, remember } from "../prefs.js";
import { draft, drafted } from "./incident-drafts.js";
import { aside, button, code, dataMayBeRight, opening, panel, pill, say } from "./incident-parts.js";

const TONES = { applied: "good", failed: "bad", unknown: "warn", approved: "info", running: "info" };
const MAX_NAMED = 3;
const CONFLICT = 409;

const reasonOf = (view, key) => drafted(view.id, `reason|${key}`) ?? "";
const nameOn = (view) => drafted(view.id, "by") ?? recall("name") ?? "";
const isTicked = (view, rule) => drafted(view.id, `invariant|${rule.id}`) ?? true;

const reasonField = (view, key, label, attrs) =>
  h("label", { class: "field", "data-key": "reason" }, label, h("textarea", { name: `reason|${key}`, maxlength: 2000, value: reasonOf(view, key), ...attrs }));
const nameField = (view, label) =>
  h("label", { class: "field", "data-key": "by" }, label, h("input", { name: "by", maxlength: 200, autocomplete: "name", value: nameOn(view) }));

function muting(view) {
  if (!view.mutes_until) return say("mutes_nothing");
  const names = view.checks.slice(0, MAX_NAMED).map((check) => check.name);
  if (view.checks.length > MAX_NAMED) names.push(say("more", { n: view.checks.length - MAX_NAMED }));
  return say(view.raised_by === "patrol" ? "mutes_alarm" : "mutes", { names: list(names), until: dateTime(view.mutes_until, { dateStyle: "medium" }) });
}

/** The same answer keeps its id, so that one which is sent again after a lost reply does not lose to itself. */
function requestId(view, key, answer) {
  const said = JSON.stringify(answer);
  if (drafted(view.id, `sent|${key}`)?.said !== said) draft(view.id, `sent|${key}`, { said, id: crypto.getRandomValues(new Uint32Array(4)).join("-") });
  return drafted(view.id, `sent|${key}`).id;
}

/** `changed` redraws the page; `refresh` reads the case again. */
export function createVerdicts(changed, refresh) {
  const busy = new Set();
  const errors = new Map();
  // `aria-disabled` and not `disabled`, which would throw the focus off the button.
  const act = (key, action, style, attrs) => button(action, say(action), { class: ["btn", style], "aria-disabled": busy.has(key), ...attrs });
  const problem = (key) => errors.has(key) && h("p", { class: "notice bad", role: "alert", "data-key": "error" }, errors.get(key));

  function form(view) {
    const accepts = dataMayBeRight(view);
    const rule = (each) =>
      h("label", { class: "rule", "data-key": each.id },
        h("input", { type: "checkbox", name: `invariant|${each.id}`, checked: isTicked(view, each) }),
        h("span", {}, each.statement, " ", each.promoted && pill(say("already"), "good")));
    return h("div", { class: "stack", "data-key": "form" },
      view.invariants.length
        ? h("fieldset", { "data-key": "rules" },
            h("legend", { class: "muted" }, say("choose")),
            view.invariants.map(rule),
            opening("sql", say("rule_sql"), view.invariants.map((each) => [aside(each.meaning), code(each.sql)])))
        : aside(say(accepts ? "nothing_to_promote" : "no_invariants")),
      accepts && h("p", { "data-key": "accept" }, say("accept_means")),
      reasonField(view, "verdict", say("reason"), { rows: 2, placeholder: say("reason_hint") }),
      nameField(view, say("name")),
      h("div", { class: "pair", "data-key": "buttons" },
        accepts && act("verdict", "accept", "primary"),
        act("verdict", "acknowledge", !accepts && "primary"),
        act("verdict", "dismiss", null, { "aria-describedby": "muting" })),
      view.status === "awaiting_verdict" && h("p", { id: "muting", class: "muted small", "data-key": "muting" }, muting(view)),
      busy.has("verdict") && h("p", { class: "muted", role: "status", "data-key": "busy" }, say("sending")));
  }

  function verdict(view, readOnly) {
    const given = view.verdict;
    const waiting = view.status === "awaiting_verdict";
    // A case that is investigated again keeps its form, and the text typed in it.
    const open = !given && !readOnly && (waiting || (view.status === "investigating" && view.grade));
    const section = panel("verdict", say("stage.verdict"),
      open && form(view),
      problem("verdict"),
      given && h("p", { class: ["notice", given.decision === "acknowledge" && "good"], "data-key": "given" }, say(`given.${view.muted_by ? "muted" : given.decision}`, { name: given.by })),
      given?.reason && h("blockquote", {}, given.reason),
      !given && !open && aside(say(waiting ? "state.waiting" : view.status === "investigating" ? "not_yet" : "no_verdict")),
      view.promotions.map((each) =>
        h("div", { class: "item promotion", "data-key": each.urn },
          h("p", {}, pill(say(each.retired_at ? "retired" : "promoted"), each.retired_at ? "" : "good"), " ", each.statement),
          h("code", { class: "muted small" }, each.urn))));
    section.tabIndex = -1;
    section.classList.toggle("due", waiting);
    return section;
  }

  function proposals(view, readOnly) {
    const isOpen = (each) => each.status === "pending" && !readOnly;
    const one = (each) =>
      h("div", { class: "item", "data-key": each.id, tabindex: "-1" },
        h("p", { id: `proposal-${each.id}` }, each.summary),
        isOpen(each)
          ? [
              reasonField(view, each.id, say("why"), { rows: 1 }),
              h("div", { class: "row" }, ["approve", "reject"].map((decision) =>
                act(each.id, decision, "small", { "data-proposal": each.id, "aria-describedby": `proposal-${each.id}` }))),
            ]
          : h("p", {}, pill(say(`proposal.${each.status}`), TONES[each.status]), " ", h("span", { class: "muted" }, each.decided_by)),
        each.decided_by && each.reason && h("blockquote", {}, each.reason),
        aside([each.outcome, each.recheck].filter(Boolean).join(" ")),
        each.output && code(each.output),
        problem(each.id));
    return view.proposals.length > 0 && panel("proposals", say("proposals"),
      view.proposals.some(isOpen) && nameField(view, say("decided_by")),
      view.proposals.map(one));
  }

  /** Keeps what was just entered. The verdict and the proposals each ask for the one name. */
  function keep(root, view, field) {
    draft(view.id, field.name, field.type === "checkbox" ? field.checked : field.value);
    if (field.name !== "by") return;
    for (const other of root.querySelectorAll("[name=by]")) if (other !== field) other.value = field.value;
  }

  async function send(view, pressed) {
    const { action: decision, proposal } = pressed.dataset;
    const key = proposal ?? "verdict";
    if (busy.has(key)) return;
    const name = pressed.closest(".panel").querySelector("[name=by]");
    const answer = { decision, by: name.value.trim(), reason: reasonOf(view, key).trim() };
    if (decision === "acknowledge") answer.invariants = view.invariants.filter((rule) => isTicked(view, rule)).map((rule) => rule.id);
    const askFor = (text, field) => {
      errors.set(key, say(text));
      changed();
      field.focus();
    };
    if (decision === "dismiss" && !answer.reason) return askFor("need_reason", pressed.closest(".panel").querySelector("textarea"));
    if (proposal && !answer.by) return askFor("need_name", name);
    remember("name", answer.by);
    errors.delete(key);
    busy.add(key);
    changed();
    try {
      const route = proposal ? `proposals/${encodeURIComponent(proposal)}` : "verdict";
      const { won } = await post(`/api/cases/${encodeURIComponent(view.id)}/${route}`, { ...answer, request_id: requestId(view, key, answer) });
      if (!won) errors.set(key, say("lost"));
    } catch (error) {
      errors.set(key, error.status === CONFLICT ? say("too_late", { why: error.message }) : error.message);
      if (error.unreachable) whenReachable(() => errors.delete(key) && changed());
    }
    await refresh();
    busy.delete(key);
    changed();
  }

  return { verdict, proposals, keep, send };
}
