// The verdict and the proposals: what the page shows of them, and how it sends them.

import { post } from "../api.js";
import { h } from "../dom.js";
import { recall, remember } from "../prefs.js";
import { aside, button, code, opening, panel, pill, say } from "./incident-parts.js";

const TONES = { applied: "good", failed: "bad", unknown: "warn", approved: "info", running: "info" };

/** `changed` redraws the page; `refresh` reads the case again. */
export function createVerdicts(changed, refresh) {
  const busy = new Set();
  const errors = new Map();
  // `aria-disabled` and not `disabled`, which would throw the focus off the button.
  const act = (key, action, text, style, attrs) => button(action, text, { class: ["btn", style], "aria-disabled": busy.has(key), ...attrs });
  const problem = (key) => errors.has(key) && h("p", { class: "notice bad", role: "alert", "data-key": "error" }, errors.get(key));

  function form(view) {
    const rule = (each) =>
      h("label", { class: "rule", "data-key": each.id },
        h("input", { type: "checkbox", name: "invariant", value: each.id, checked: true }),
        h("span", {}, each.statement, " ", each.promoted && pill(say("already"), "good")));
    return h("div", { class: "stack", "data-key": "form" },
      view.invariants.length
        ? h("fieldset", { "data-key": "rules" },
            h("legend", { class: "muted" }, say("choose")),
            view.invariants.map(rule),
            opening("sql", say("rule_sql"), view.invariants.map((each) => [aside(each.meaning), code(each.sql)])))
        : aside(say(view.causes.length && view.causes.every((cause) => cause.assumption) ? "nothing_to_promote" : "no_invariants")),
      h("label", { class: "field", "data-key": "reason" }, say("reason"), h("textarea", { name: "reason", rows: 2, maxlength: 2000, placeholder: say("reason_hint") })),
      h("label", { class: "field", "data-key": "by" }, say("name"), h("input", { name: "by", maxlength: 200, autocomplete: "name", value: recall("name") ?? "" })),
      h("div", { class: "pair", "data-key": "buttons" }, act("verdict", "acknowledge", say("acknowledge"), "primary"), act("verdict", "dismiss", say("dismiss"))),
      busy.has("verdict") && h("p", { class: "muted", role: "status", "data-key": "busy" }, say("sending")));
  }

  function verdict(view, readOnly) {
    const given = view.verdict;
    const waiting = view.status === "awaiting_verdict";
    // A case that is investigated again keeps its form, and the text typed in it.
    const open = !given && !readOnly && (waiting || (view.status === "investigating" && view.grade));
    const section = panel("verdict", say("stage.verdict"),
      open && form(view),
      given && h("p", { class: ["notice", given.decision === "acknowledge" && "good"], "data-key": "given" }, say(`given.${given.decision}`, { name: given.by })),
      given?.reason && h("blockquote", {}, given.reason),
      !given && !open && aside(say(waiting ? "state.waiting" : view.status === "investigating" ? "not_yet" : "no_verdict")),
      view.promotions.map((each) =>
        h("div", { class: "item promotion", "data-key": each.urn },
          h("p", {}, pill(say(each.retired_at ? "retired" : "promoted"), each.retired_at ? "" : "good"), " ", each.statement),
          h("code", { class: "muted small" }, each.urn))),
      problem("verdict"));
    section.tabIndex = -1;
    section.classList.toggle("due", waiting);
    return section;
  }

  function proposals(view, readOnly) {
    const one = (each) =>
      h("div", { class: "item", "data-key": each.id, tabindex: "-1" },
        h("p", { id: `proposal-${each.id}` }, each.summary),
        each.status === "pending" && !readOnly
          ? h("div", { class: "row" }, ["approve", "reject"].map((decision) =>
              act(each.id, decision, say(decision), "small", { "data-proposal": each.id, "aria-describedby": `proposal-${each.id}` })))
          : h("p", {}, pill(say(`proposal.${each.status}`), TONES[each.status]), " ", h("span", { class: "muted" }, each.decided_by)),
        aside([each.outcome, each.recheck].filter(Boolean).join(" ")),
        each.output && code(each.output),
        problem(each.id));
    return view.proposals.length > 0 && panel("proposals", say("proposals"), view.proposals.map(one));
  }

  async function send(root, view, pressed) {
    const { action: decision, proposal } = pressed.dataset;
    const key = proposal ?? "verdict";
    if (busy.has(key)) return;
    const field = (name) => root.querySelector(`[name=${name}]`);
    const body = { decision, by: field("by")?.value.trim() ?? recall("name") ?? "" };
    if (!proposal) body.reason = field("reason").value.trim();
    if (decision === "acknowledge") body.invariants = [...root.querySelectorAll("[name=invariant]:checked")].map((box) => box.value);
    if (decision === "dismiss" && !body.reason) {
      errors.set(key, say("need_reason"));
      changed();
      return field("reason").focus();
    }
    remember("name", body.by);
    errors.delete(key);
    busy.add(key);
    changed();
    try {
      await post(`/api/cases/${encodeURIComponent(view.id)}/${proposal ? `proposals/${encodeURIComponent(proposal)}` : "verdict"}`, body);
    } catch (error) {
      errors.set(key, error.message);
    }
    await refresh();
    busy.delete(key);
    changed();
  }

  return { verdict, proposals, send };
}
