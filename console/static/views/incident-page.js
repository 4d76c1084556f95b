// One case on the page. The incident view feeds it live views; the replay, the views of earlier moments.

import { h } from "../dom.js";
import { dateTime, t } from "../i18n.js";
import { gradeBadge, icon, severityBadge, statusBadge } from "../ui.js";
import { evidence, glance } from "./incident-evidence.js";
import { say } from "./incident-parts.js";
import { patch } from "./incident-patch.js";
import { counts, memory, proof } from "./incident-proof.js";
import { remedies, takePatch } from "./incident-remedies.js";
import { createTrack } from "./incident-track.js";
import { createVerdicts } from "./incident-verdict.js";

const DECISIONS = ["acknowledge", "accept", "dismiss", "approve", "reject"];

export function exportLink(view) {
  return h("a", { class: "btn small", href: `/api/cases/${encodeURIComponent(view.id)}/recording`, download: true }, say("export"));
}

function heading(view, readOnly) {
  const outside = (link) => h("a", { class: "btn small ghost", href: link.url, target: "_blank", rel: "noopener noreferrer", "data-key": link.url }, say(`link.${link.kind}`), icon("external"));
  const inside = (name, href) => h("a", { class: "btn small", href }, icon(name), t(`nav.${name}`));
  const id = encodeURIComponent(view.id);
  const step = (stage) =>
    h("li", { "data-key": stage.name },
      h("button", { type: "button", class: stage.state, "data-stage": stage.name, "aria-label": `${say(`stage.${stage.name}`)}: ${say(`state.${stage.state}`)}` },
        h("span", {}, say(`stage.${stage.name}`))));
  return [
    h("div", { class: "bar", "data-key": "facts" },
      h("div", { class: "row grow muted" },
        statusBadge(view.status), severityBadge(view.severity), h("code", {}, view.id),
        h("time", { datetime: view.opened_at }, dateTime(view.opened_at))),
      h("div", { class: "tools" }, view.links.map(outside),
        !readOnly && [inside("ask", `#/ask?case=${id}`), inside("replay", `#/replay/${id}`), exportLink(view)])),
    h("h1", { class: view.finding.length > 170 && "long", lang: view.grade && "en" },
      view.grade ? view.finding : say("looking", { names: view.checks.slice(0, 3).map((check) => check.name).join(", ") })),
    h("p", { class: "grade", "data-key": "grade" }, view.grade && [gradeBadge(view.grade), h("span", { class: "muted" }, t(`grade.${view.grade}.means`))]),
    glance(view),
    h("ol", { class: "plain progress", "aria-label": say("stages") }, view.stages.map(step)),
    Object.entries(view.pending).map(([where, why]) => h("p", { class: "notice warn" }, say("owed", { where, why }))),
    view.refusals.map((refusal) => h("p", { class: "notice warn" }, refusal.reason)),
  ];
}

/** With no `refresh`, the page takes no verdict. */
export function createPage(refresh) {
  const readOnly = !refresh;
  const track = createTrack();
  const verdicts = createVerdicts(() => draw(), refresh);
  const [head, lead, side, main, notes] = ["head", "evidence", "beside", "findings", "notes"].map((name) => h("div", { class: name }));
  const root = h("div", { class: "case" }, head, lead, side, track.root, main, notes);
  let view;

  function draw() {
    const place = side.contains(document.activeElement) && document.activeElement.closest("[tabindex]");
    patch(head, heading(view, readOnly));
    patch(lead, evidence(view));
    patch(side, [verdicts.verdict(view, readOnly), verdicts.proposals(view, readOnly), memory(view)]);
    patch(main, [remedies(view), ...proof(view)]);
    patch(notes, [counts(view)]);
    // A verdict takes its own buttons away. The focus then stays where they were.
    if (place && !side.contains(document.activeElement)) place.focus({ preventScroll: true });
  }

  side.addEventListener("input", ({ target }) => verdicts.keep(root, view, target));
  root.addEventListener("click", ({ target }) => {
    const pressed = target.closest("button");
    if (DECISIONS.includes(pressed?.dataset.action)) verdicts.send(view, pressed);
    if (pressed?.dataset.remedy) takePatch(view, pressed);
    if (!pressed?.dataset.stage) return;
    const stage = main.querySelector(`[data-key="stage-${pressed.dataset.stage}"]`);
    stage.open = true;
    stage.scrollIntoView({ block: "center" });
    stage.firstChild.focus({ preventScroll: true });
  });

  return {
    root,
    update(next) {
      view = next;
      draw();
      track.update(view);
    },
    destroy: track.destroy,
  };
}
