// The frame around the views: navigation, the state of the connection, preferences and the token prompt.

import { connect, disconnect, signals } from "./api.js";
import { fill, h } from "./dom.js";
import { ago, preferredLanguage, setLanguage, t } from "./i18n.js";
import { leave, route, show } from "./router.js";
import { signInFromAddress, signOut, tokenPrompt } from "./session.js";
import { openSettings } from "./settings.js";
import { TABS, listenForShortcuts } from "./shortcuts.js";
import { errorNotice, icon, setTitle } from "./ui.js";

const CLOCK_MS = 30_000;
const bar = document.getElementById("bar");
const main = document.getElementById("main");
const indicator = h("span", { role: "status" });
let connection = "connecting";
let locked = false;
let kept = {};

function drawBar() {
  const skip = (event) => {
    event.preventDefault(); // The hash is the route.
    main.focus();
  };
  const tab = ({ name, href }) => h("a", { href, "aria-current": route().tab === name ? "page" : null }, icon(name), t(`nav.${name}`));
  const action = (id, picture, text, onclick) => h("button", { id, class: "btn ghost", type: "button", title: text, onclick }, icon(picture), h("span", null, text));
  fill(
    bar,
    h("a", { class: "skip btn primary", href: "#main", onclick: skip }, t("nav.skip")),
    h("a", { class: "brand", href: "#/" }, h("img", { src: "/static/icon.svg", alt: "", width: 22, height: 22 }), "Rootcase"),
    h("nav", { "aria-label": t("nav.label") }, TABS.map(tab)),
    indicator,
    h("div", { class: "actions" }, action("preferences", "settings", t("settings.title"), settings), !locked && action("sign-out", "leave", t("session.end"), endSession)),
  );
  setConnection(connection);
}

function setConnection(state) {
  connection = state;
  indicator.className = `connection ${state}`;
  const text = t(`connection.${state}`);
  if (indicator.textContent !== text) indicator.textContent = text;
}

function draw() {
  drawBar();
  if (!locked) return show(main, kept);
  setTitle(t("token.title"));
  fill(main, tokenPrompt(unlock)).querySelector("input").focus();
}

function lock() {
  if (locked) return;
  locked = true;
  leave();
  disconnect();
  connection = "locked";
  draw();
}

function unlock() {
  locked = false;
  connection = "connecting";
  if (!document.hidden) connect();
  draw();
}

const settings = () => openSettings(draw);

async function endSession() {
  try {
    await signOut();
  } catch {
    main.querySelector(":scope > .notice")?.remove();
    main.prepend(errorNotice(new Error(t("session.failed")), endSession));
    scrollTo(0, 0);
  }
}

await setLanguage(preferredLanguage());
await signInFromAddress();
signals.addEventListener("connection", (event) => setConnection(event.detail));
signals.addEventListener("unauthorized", lock);
addEventListener("hashchange", async () => {
  kept = {};
  if (location.hash.startsWith("#token=") && (await signInFromAddress())) return unlock();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  draw();
});
// A browser allows six connections to a host, so a few cases in background tabs would hang the next one.
document.addEventListener("visibilitychange", () => (document.hidden || locked ? disconnect() : connect()));
setInterval(() => {
  for (const time of document.querySelectorAll("time[data-ago]")) time.textContent = ago(time.dateTime);
}, CLOCK_MS);
listenForShortcuts(settings);
unlock();
