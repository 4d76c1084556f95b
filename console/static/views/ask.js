// Questions about the catalog and the cases. Speech only fills the box: nothing is sent until the reader
// sends it, and this view has no way to give a verdict.

import { post } from "../api.js";
import { fill, h } from "../dom.js";
import { has, language, t } from "../i18n.js";
import { announce, icon } from "../ui.js";
import { exchange, suggestions } from "./ask-answer.js";
import { canListen, hush, listen } from "./ask-speech.js";

const MAX_QUESTION = 500;
const MAX_KEPT = 20;
const HOLD_MS = 400;
const STARTERS = ["pii", "open", "stale", "owner", "drop"];
const BLANK = "…";

/** Newest first. It outlasts the view, so that following a link does not lose the answers. */
const asked = [];

export function mount(root, params) {
  const context = Object.fromEntries(["asset", "column", "case"].filter((name) => params[name]).map((name) => [name, params[name]]));
  const input = h("input", { type: "text", value: params.q ?? "", maxlength: MAX_QUESTION, autocomplete: "off", enterkeyhint: "send", placeholder: t("ask.hint"), "aria-label": t("ask.label"), "data-search": true });
  const voice = canListen() ? microphone(input) : null;
  const thread = h("div", { class: "stack" }, asked.map((turn) => exchange(turn, suggest)));

  function suggest(text) {
    input.value = text;
    input.focus();
    const blank = text.indexOf(BLANK);
    if (blank < 0) form.requestSubmit();
    else input.setSelectionRange(blank, blank + 1);
  }

  async function onsubmit(event) {
    event.preventDefault();
    voice?.abort();
    const turn = { text: input.value.trim() };
    if (!turn.text) return input.focus();
    input.value = "";
    const waiting = exchange(turn, suggest);
    thread.prepend(waiting);
    try {
      turn.reply = await post("/api/ask", { text: turn.text, lang: language(), ...context });
      asked.unshift(turn);
      asked.splice(MAX_KEPT);
      announce(turn.reply.answer);
    } catch (error) {
      turn.error = error;
      input.value ||= turn.text;
    }
    waiting.replaceWith(exchange(turn, suggest));
  }

  const form = h(
    "form",
    { class: "card stack", onsubmit },
    Object.keys(context).length > 0 && h("p", { class: "row small muted" }, t("ask.about"), Object.values(context).map((value) => h("code", null, value)), h("a", { href: "#/ask" }, t("ask.about.clear"))),
    h("div", { class: "ask-box" }, input, voice?.button, h("button", { class: "btn primary" }, t("ask.send"))),
    voice?.status,
    h("p", { id: "ask-privacy", class: "muted small" }, t(voice ? "ask.privacy" : "ask.no_speech")),
  );
  const starters = h("section", { class: "stack ask-starters" }, h("h2", null, t("ask.try")), suggestions(STARTERS.map((name) => t(`ask.example.${name}`)), suggest));
  fill(root, h("div", { class: "page-head" }, h("h1", null, t("nav.ask")), h("p", { class: "muted" }, t("ask.intro"))), form, thread, starters);
  // On a phone, the keyboard would cover the page.
  if (matchMedia("(pointer: fine)").matches && !document.querySelector("dialog")) input.focus();
  return () => {
    voice?.abort();
    hush();
  };
}

/** Hold it while speaking, or press once to start and once to stop. */
function microphone(input) {
  let session = null;
  let pressedAt = Infinity;
  const status = h("p", { class: "ask-status small", role: "status" });
  const button = h("button", { class: "btn ask-mic", type: "button", "aria-pressed": false, "aria-describedby": "ask-privacy" }, icon("mic"), t("ask.talk"));

  function onEnd(problem) {
    session = null;
    button.setAttribute("aria-pressed", false);
    status.textContent = problem ? t(has(`ask.speech.${problem}`) ? `ask.speech.${problem}` : "ask.speech.failed") : "";
  }

  function toggle() {
    if (session) return session.stop();
    hush();
    const typed = input.value.trim();
    let heard = false;
    session = listen({
      onText(text) {
        heard = true;
        input.value = `${typed} ${text.trim()}`.trim().slice(0, MAX_QUESTION);
      },
      onEnd(problem) {
        onEnd(problem);
        if (heard && !problem) status.textContent = t("ask.heard");
        input.focus();
      },
    });
    button.setAttribute("aria-pressed", true);
    status.textContent = t("ask.listening");
  }

  function abort() {
    session?.abort();
    onEnd(null);
  }

  button.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    button.setPointerCapture(event.pointerId);
    pressedAt = event.timeStamp;
    toggle();
  });
  button.addEventListener("pointerup", (event) => event.timeStamp - pressedAt > HOLD_MS && session?.stop());
  button.addEventListener("pointercancel", () => session?.stop());
  // A click from the keyboard has no pointer events before it.
  button.addEventListener("click", (event) => event.detail === 0 && toggle());
  input.addEventListener("input", abort);
  return { button, status, abort };
}
