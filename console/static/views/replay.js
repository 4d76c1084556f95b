// Chooses what to replay: a stored case, a recording that ships, or a file.

import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { errorNotice, gradeBadge, icon, timeAgo } from "../ui.js";
import { pill, say } from "./incident-parts.js";
import { play } from "./replay-player.js";

const RECENT = 12;

export async function mount(root, { id, recording }, kept) {
  let stop, gone = false;
  const back = () => h("a", { href: "#/replay" }, say("other"));

  function watch(view) {
    if (gone) return;
    kept.view = view;
    stop = play(root, view, (kept.player ??= {}));
  }

  async function load(input, trouble) {
    const [file] = input.files;
    if (!file) return;
    try {
      const view = await post("/api/recordings", file);
      if (gone) return;
      // An address of its own lets Back and the tab return to the choice.
      history.pushState(null, "", "#/replay?file");
      watch(view);
      root.querySelector("button").focus();
    } catch (error) {
      fill(trouble, errorNotice(error));
      input.value = "";
    }
  }

  async function choose() {
    const [{ recordings }, inbox] = await Promise.all([get("/api/recordings"), get("/api/inbox", { limit: RECENT })]);
    const trouble = h("div", { class: "trouble" });
    const input = h("input", { type: "file", class: "sr-only", accept: ".json,application/json", onchange: () => load(input, trouble) });
    const shipped = (each) =>
      h("a", { class: "card tape", href: `#/replay?recording=${encodeURIComponent(each.name)}` },
        h("span", { class: "row" }, icon("replay"), h("strong", {}, say(each.repeat ? "repeat" : "first")), each.grade && gradeBadge(each.grade), pill(say("queries", { count: each.queries }))),
        h("span", { class: "muted" }, each.finding));
    const stored = (row) =>
      h("li", {}, h("a", { href: `#/replay/${encodeURIComponent(row.id)}` }, icon("replay"), h("span", {}, row.title), row.status !== "investigating" && gradeBadge(row.grade), timeAgo(row.opened_at)));
    fill(root,
      h("div", { class: "page-head" }, h("div", {}, h("h1", {}, t("nav.replay")), h("p", { class: "muted" }, say("replay_help"))), h("label", { class: "btn load" }, say("load"), input)),
      trouble,
      recordings.length > 0 && [h("h2", {}, say("shipped")), h("div", { class: "tapes" }, recordings.map(shipped))],
      h("h2", {}, say("stored")),
      inbox.cases.length > 0 && h("ul", { class: "card plain stored" }, inbox.cases.map(stored)),
      h("p", { class: "muted" }, say(inbox.cases.length ? "any_case" : "no_cases")));
  }

  async function open() {
    try {
      if (kept.view) watch(kept.view);
      else if (id || recording) watch(await get(id ? `/api/cases/${encodeURIComponent(id)}` : `/api/recordings/${encodeURIComponent(recording)}`));
      else await choose();
    } catch (error) {
      fill(root, errorNotice(error, error.unreachable && open), back());
    }
  }

  await open();
  return () => {
    gone = true;
    stop?.();
  };
}
