// One question and its answer.

import { h, safeUrl } from "../dom.js";
import { t } from "../i18n.js";
import { caseHref, errorNotice, icon } from "../ui.js";
import { canSpeak, hush, speak } from "./ask-speech.js";

const BULLET = /^- /;
const MAX_OPEN = 12;

export function suggestions(texts, suggest) {
  return h("ul", { class: "plain row" }, texts.map((text) => h("li", null, h("button", { class: "btn ask-example", type: "button", onclick: () => suggest(text) }, text))));
}

export function exchange({ text, reply, error }, suggest, retry) {
  const problem = h("p", { class: "muted small", role: "status" });
  return h(
    "article",
    { class: "card stack ask-turn", "aria-busy": !reply && !error },
    h("div", { class: "ask-question" }, h("h2", null, text), reply && canSpeak() && readAloud(reply, problem)),
    error && errorNotice(error, retry),
    !reply && !error && h("p", { class: "muted" }, t("ask.thinking")),
    reply && [
      answer(reply, suggest),
      reply.warnings.map((warning) => h("p", { class: "notice warn" }, warning)),
      reply.examples.length > 0 && suggestions(reply.examples, suggest),
      problem,
    ],
  );
}

/** The answer's lines, with assets and cases linked where it names them. The others follow it. */
function answer(reply, suggest) {
  const targets = [
    ...reply.links.map((link) => ({ name: link.name, anchor: () => assetLink(link, suggest) })),
    ...reply.cases.map((id) => ({ name: id, anchor: () => h("a", { class: "mono", href: caseHref(id) }, id) })),
  ];
  // A name that two assets share cannot say which of them a line means.
  const byName = new Map();
  for (const target of targets) byName.set(target.name, byName.has(target.name) ? null : target);
  const names = [...byName.keys()].filter((name) => name && reply.answer.includes(name)).sort((a, b) => b.length - a.length);
  const pattern = new RegExp(`(?<![\\w.])(${names.map((name) => name.replace(/\W/g, "\\$&")).join("|")})(?!\\.?\\w)`);
  const linked = new Set();
  const link = (part, at) => {
    const target = at % 2 && byName.get(part);
    if (!target) return part;
    linked.add(target);
    return target.anchor();
  };

  const body = h("div", { class: "ask-answer", lang: reply.language });
  const lines = reply.answer.split("\n");
  const reading = lines[0] === reply.reading && h("p", { class: "ask-reading muted small", lang: reply.language }, lines.shift());
  for (const line of lines) {
    const text = line.replace(BULLET, "");
    const parts = names.length ? text.split(pattern).map(link) : text;
    if (text === line) body.append(h("p", null, parts));
    else (body.lastChild?.localName === "ul" ? body.lastChild : body.appendChild(h("ul"))).append(h("li", null, parts));
  }
  const rest = targets.filter((target) => !linked.has(target)).map(({ anchor }) => h("li", null, anchor()));
  const more = h("details", { class: "ask-links", open: rest.length <= MAX_OPEN }, h("summary", null, t("ask.related", { number: rest.length })), h("ul", { class: "plain row" }, rest));
  return [reading, body, rest.length > 0 && more];
}

/** To the asset in DataHub. The embedded catalog has no pages, so there the link asks what is known of it. */
function assetLink({ urn, name, url }, suggest) {
  if (safeUrl(url)) return h("a", { class: "mono", title: urn, href: url, target: "_blank", rel: "noopener noreferrer" }, name, icon("external"));
  const q = t("ask.describe", { name: urn });
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    suggest(t("ask.describe", { name }), q);
  };
  return h("a", { class: "mono", title: urn, href: `#/ask?${new URLSearchParams({ q })}`, onclick }, name);
}

function readAloud({ answer, language }, problem) {
  const button = h("button", { class: "btn small ghost", type: "button", "aria-pressed": false }, icon("speaker"), h("span", null, t("ask.read")));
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
