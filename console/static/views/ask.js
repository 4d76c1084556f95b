// Questions about the catalog and the cases. Speech only fills the box: nothing is sent until the reader
// sends it, and this view has no way to give a verdict.

import { post } from "../api.js";
import { fill, h, safeUrl } from "../dom.js";
import { has, language, t } from "../i18n.js";
import { announce, caseHref, errorNotice, icon } from "../ui.js";
import { canListen, canSpeak, hush, listen, speak } from "./ask-speech.js";

const MAX_QUESTION = 500;
const MAX_KEPT = 20;
const MAX_LINKS = 12;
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

function suggestions(texts, suggest) {
  return h("ul", { class: "plain row" }, texts.map((text) => h("li", null, h("button", { class: "btn ask-example", type: "button", onclick: () => suggest(text) }, text))));
}

function exchange({ text, reply, error }, suggest) {
  const problem = h("p", { class: "muted small", role: "status" });
  return h(
    "article",
    { class: "card stack ask-turn", "aria-busy": !reply && !error },
    h("div", { class: "ask-question" }, h("h2", null, text), reply && canSpeak() && readAloud(reply, problem)),
    error && errorNotice(error),
    !reply && !error && h("p", { class: "muted" }, t("ask.thinking")),
    reply && [
      h("p", { class: "ask-answer", lang: reply.language }, reply.answer),
      links(t("ask.assets"), reply.links.map(assetLink)),
      links(t("ask.cases"), reply.cases.map((id) => h("a", { class: "ask-link mono", href: caseHref(id) }, id))),
      reply.examples.length > 0 && suggestions(reply.examples, suggest),
      problem,
    ],
  );
}

function links(title, anchors) {
  if (!anchors.length) return null;
  const items = (some) => h("ul", { class: "plain row", "aria-label": title }, some.map((anchor) => h("li", null, anchor)));
  const rest = anchors.slice(MAX_LINKS);
  return h(
    "div",
    { class: "ask-links" },
    h("h3", null, title),
    items(anchors.slice(0, MAX_LINKS)),
    rest.length > 0 && h("details", null, h("summary", null, t("ask.more", { number: rest.length })), items(rest)),
  );
}

/** To the asset in DataHub. The embedded catalog has no pages, so there it leads to the asset's cases. */
function assetLink({ urn, name, type, url }) {
  const outside = safeUrl(url);
  const target = outside ? { href: url, target: "_blank", rel: "noopener noreferrer" } : { href: `#/?${new URLSearchParams({ q: name })}` };
  return h("a", { class: "ask-link", title: urn, ...target }, h("span", { class: "mono" }, name), " ", h("span", { class: "muted small" }, type), outside && icon("external"));
}

function readAloud({ answer, language }, problem) {
  const button = h("button", { class: "btn small ghost", type: "button", "aria-pressed": false }, icon("speaker"), t("ask.read"));
  button.addEventListener("click", () => {
    if (button.getAttribute("aria-pressed") === "true") return hush();
    button.setAttribute("aria-pressed", true);
    speak(answer, language, (failed) => {
      button.setAttribute("aria-pressed", false);
      problem.textContent = failed ? t("ask.no_voice") : "";
    });
  });
  return button;
}
