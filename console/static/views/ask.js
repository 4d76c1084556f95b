// Questions about the catalog and the cases. Speech only fills the box: nothing is sent until the reader
// sends it, and this view has no way to give a verdict.

import { fill, h } from "../dom.js";
import { has, t } from "../i18n.js";
import { icon } from "../ui.js";
import { exchange, suggestions } from "./ask-answer.js";
import { ask, clear, conversation, send, turns } from "./ask-conversation.js";
import { canListen, hush, listen } from "./ask-speech.js";

const MAX_QUESTION = 500;
const HOLD_MS = 400;
const STARTERS = ["pii", "open", "stale", "owner", "drop"];
const BLANK = "…";

export function mount(root, params, kept) {
  const about = Object.fromEntries(["asset", "column", "case"].filter((name) => params[name]).map((name) => [name, params[name]]));
  const input = h("input", { type: "text", value: kept.draft ?? params.q ?? "", maxlength: MAX_QUESTION, autocomplete: "off", enterkeyhint: "send", placeholder: t("ask.hint"), "aria-label": t("ask.label"), "data-search": true });
  const voice = canListen() ? microphone(input) : null;
  const thread = h("div", { class: "stack" });
  const clearButton = h("button", { class: "btn small ghost ask-clear", type: "button", onclick: startOver }, t("ask.clear"));
  let cards = new Map();

  function suggest(text, exact) {
    input.focus();
    if (exact) return ask(text, about, exact);
    input.value = text;
    const blank = text.indexOf(BLANK);
    if (blank < 0) form.requestSubmit();
    else input.setSelectionRange(blank, blank + 1);
  }

  function onsubmit(event) {
    event.preventDefault();
    voice?.abort();
    const text = input.value.trim();
    if (!text) return input.focus();
    input.value = "";
    ask(text, about);
  }

  function startOver() {
    hush();
    clear();
    input.focus();
  }

  /** The other turns stay as they are, with the focus and whatever is being read aloud. */
  function draw({ detail: changed } = {}) {
    const before = cards;
    const card = (turn) => (turn !== changed && before.get(turn)) || exchange(turn, suggest, () => send(turn));
    cards = new Map(turns.map((turn) => [turn, card(turn)]));
    for (const [turn, old] of before) if (cards.get(turn) !== old) old.remove();
    [...cards.values()].forEach((one, at) => one.parentNode || thread.insertBefore(one, thread.children[at]));
    clearButton.hidden = !turns.length;
  }

  const form = h(
    "form",
    { class: "card stack", onsubmit },
    Object.keys(about).length > 0 && h("p", { class: "row small muted" }, t("ask.about"), Object.values(about).map((value) => h("code", null, value)), h("a", { href: "#/ask" }, t("ask.about.clear"))),
    h("div", { class: "ask-box" }, input, voice?.button, h("button", { class: "btn primary" }, t("ask.send"))),
    voice?.status,
    h("p", { id: "ask-privacy", class: "muted small" }, t(voice ? "ask.privacy" : "ask.no_speech")),
  );
  const starters = h("section", { class: "stack ask-starters" }, h("h2", null, t("ask.try")), suggestions(STARTERS.map((name) => t(`ask.example.${name}`)), suggest));
  fill(root, h("div", { class: "page-head" }, h("h1", null, t("nav.ask")), h("p", { class: "muted" }, t("ask.intro"))), form, thread, clearButton, starters);
  draw();
  conversation.addEventListener("change", draw);
  // On a phone, the keyboard would cover the page.
  if (matchMedia("(pointer: fine)").matches && !document.querySelector("dialog")) input.focus();
  return () => {
    kept.draft = input.value;
    conversation.removeEventListener("change", draw);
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
