// The questions and their answers. They outlast the view, so that following a link loses none.

import { post } from "../api.js";
import { language } from "../i18n.js";
import { announce } from "../ui.js";

const MAX_KEPT = 20;

/** Newest first. A turn has its `text`, and then a `reply` or an `error`. */
export const turns = [];
/** Emits `change`, whose detail is the turn that changed, if one did. */
export const conversation = new EventTarget();
let answered = Promise.resolve();

/** `about` has the asset, column or case that the question is asked of. `text` is shown, and `exact` is sent. */
export function ask(text, about, exact = text) {
  turns.unshift({ text, about, exact });
  turns.splice(MAX_KEPT);
  send(turns[0]);
}

/** A question may refer to the answer before it, so it waits for that one. */
export function send(turn) {
  turn.error = null;
  changed(turn);
  answered = answered.then(() => turns.includes(turn) && answer(turn));
}

export function clear() {
  turns.length = 0;
  answered = Promise.resolve();
  changed();
}

async function answer(turn) {
  const context = turns.slice(turns.indexOf(turn)).find(({ reply }) => reply?.context)?.reply.context;
  try {
    turn.reply = await post("/api/ask", { text: turn.exact, lang: language(), ...turn.about, context });
  } catch (error) {
    turn.error = error;
  }
  if (!turns.includes(turn)) return;
  if (turn.reply) announce(turn.reply.answer);
  changed(turn);
}

const changed = (turn) => conversation.dispatchEvent(new CustomEvent("change", { detail: turn }));
