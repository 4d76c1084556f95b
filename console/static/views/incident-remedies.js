// The remedies, and how a patch is taken from the page.

import { h } from "../dom.js";
import { aside, button, code, diff, facts, panel, pill, say } from "./incident-parts.js";

const DOWNLOAD_MS = 60_000;

const fileName = (view, remedy) => `${view.id}-${remedy.id}.patch`.replace(/[^\w.-]/g, "_");

export function remedies(view) {
  const best = view.remedies.find((remedy) => remedy.is_fix);
  const one = (remedy) =>
    h("details", { "data-key": remedy.id, open: remedy === best },
      h("summary", {},
        h("span", { class: "grow" }, remedy.title, " ", remedy.is_fix && [pill(say("tested"), "good"), " ", remedy.contains_only && pill(say("contains"), "warn")])),
      h("div", { class: "inside" },
        remedy.detail && h("p", {}, remedy.detail),
        facts([["effects", remedy.effects.length > 0 && remedy.effects.map((effect) => h("p", {}, effect))]]),
        remedy.diff && [
          diff(remedy.diff),
          h("div", { class: "tools" },
            ["copy", "download"].map((action) => button(action, say(action), { "data-remedy": remedy.id })),
            h("span", { class: "muted small" }, say("apply"), " ", h("code", {}, `git apply ${fileName(view, remedy)}`)),
            h("strong", { class: "small", role: "status" })),
        ],
        remedy.sql && [aside(say("untested")), code(remedy.sql)],
        remedy.command && code(remedy.command),
        aside(remedy.rank_reason)));
  return view.remedies.length > 0 && panel("remedies", say("stage.remedies"), h("div", { class: "list" }, view.remedies.map(one)));
}

/** The patch as it is stored. What the page shows of it may be cut short, and has no line ends. */
export async function takePatch(view, pressed) {
  const remedy = view.remedies.find((each) => each.id === pressed.dataset.remedy);
  if (pressed.dataset.action === "download") return download(fileName(view, remedy), remedy.diff);
  const status = pressed.parentElement.querySelector("[role=status]");
  status.textContent = say((await copy(remedy.diff)) ? "copied" : "not_copied");
}

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/x-diff" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}

function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text).then(() => true, () => false);
  // A page served over plain HTTP has no `navigator.clipboard`, unless it is on this machine.
  const write = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", write);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", write);
  return copied;
}
