// Plays a case's timeline on the incident page.

import { h } from "../dom.js";
import { duration } from "../i18n.js";
import { announce } from "../ui.js";
import { createPage, exportLink } from "./incident-page.js";
import { say } from "./incident-parts.js";
import { asOf } from "./replay-moment.js";

const [SLOWEST, FASTEST] = [0.01, 10_000];
// With an even pace, no step is too quick to read, and a night's wait for the verdict is not sat through.
const [SHORTEST_STEP, LONGEST_STEP] = [0.8, 3];
const TICK_MS = 40;

/** Fills `root` and starts to play. Returns a function that stops, and leaves in `left` where the next call goes on. */
export function play(root, view, left) {
  const { timeline } = view;
  const last = Math.max(timeline.length - 1, 0);
  const page = createPage();
  let index = 0, spent = 0, timer = null;

  const toggle = h("button", { class: "btn primary", type: "button", onclick: () => (timer ? pause() : start()) });
  const scrub = h("input", { type: "range", min: 0, max: last, "aria-label": say("position"), oninput: () => (pause(), seek(scrub.valueAsNumber)) });
  const speed = h("input", { type: "number", min: 0, max: FASTEST, step: "any", value: left.speed ?? "1" });
  const even = h("input", { type: "checkbox", checked: left.even ?? true });
  const clock = h("span", { class: "clock muted" });
  const caption = h("p", { class: "caption" });

  function gap() {
    const real = timeline[index + 1].offset - timeline[index].offset;
    return even.checked ? Math.min(Math.max(real, SHORTEST_STEP), LONGEST_STEP) : real;
  }

  function seek(to, into = 0) {
    [index, spent, scrub.value] = [to, into, to];
    const moment = timeline[index];
    if (moment) {
      caption.replaceChildren(h("strong", {}, say(`stage.${moment.stage}`)), " ", moment.text);
      clock.textContent = `${duration(moment.offset)} / ${duration(timeline[last].offset)}`;
      scrub.setAttribute("aria-valuetext", caption.textContent);
    }
    page.update(asOf(view, index));
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    toggle.textContent = say("play");
  }

  function start() {
    if (index === last) seek(0);
    toggle.textContent = say("pause");
    let before = performance.now();
    timer = setInterval(() => {
      const [from, now] = [index, performance.now()];
      const rate = Number.isNaN(speed.valueAsNumber) ? 1 : Math.min(Math.max(speed.valueAsNumber, SLOWEST), FASTEST);
      spent += ((now - before) / 1000) * rate;
      before = now;
      for (; index < last && spent >= gap(); index++) spent -= gap();
      if (index !== from) seek(index, spent);
      if (index < last) return;
      pause();
      announce(view.finding);
    }, TICK_MS);
  }

  const controls = h("div", { class: "card player", role: "group", "aria-label": say("player") },
    h("div", { class: "transport" }, toggle, scrub, clock),
    h("div", { class: "row" }, h("label", {}, say("speed"), speed, "×"), h("label", { title: say("even_hint") }, even, say("even")), !view.recorded && exportLink(view)),
    caption);
  root.replaceChildren(controls, page.root);
  seek(left.index ?? 0);
  if (left.paused) pause();
  else start();
  return () => {
    Object.assign(left, { index, paused: !timer, speed: speed.value, even: even.checked });
    pause();
    page.destroy();
  };
}
