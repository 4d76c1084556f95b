// Keys that work in every view. A view marks its search box with `data-search` and its rows with `data-row`.

import { recall, remember } from "./prefs.js";

export const TABS = [
  { name: "inbox", href: "#/", key: "i" },
  { name: "replay", href: "#/replay", key: "r" },
  { name: "analytics", href: "#/analytics", key: "n" },
  { name: "ask", href: "#/ask", key: "a" },
];
const CHORD_MS = 1500;
const TYPING = "input:not([type=radio], [type=checkbox]), textarea, select, dialog";
let enabled = recall("shortcuts") !== "off";

export const shortcutsEnabled = () => enabled;

/** Single keys get in the way of dictation software, so they can be switched off. */
export function enableShortcuts(on) {
  enabled = on;
  remember("shortcuts", on ? "on" : "off");
}

export function listenForShortcuts(help) {
  const actions = { "?": help, "/": () => document.querySelector("[data-search]")?.focus(), j: () => step(1), k: () => step(-1) };
  let chordUntil = 0;
  addEventListener("keydown", (event) => {
    if (!enabled || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    // The way out of a box, to where the other keys work.
    if (event.key === "Escape" && !event.isComposing && event.target.matches?.("[data-search]")) document.getElementById("main").focus();
    if (event.target.closest?.(TYPING)) return;
    const tab = event.timeStamp < chordUntil && TABS.find(({ key }) => key === event.key);
    chordUntil = event.key === "g" ? event.timeStamp + CHORD_MS : 0;
    const action = tab ? () => location.assign(tab.href) : actions[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  });
}

function step(by) {
  const rows = [...document.querySelectorAll("[data-row]")];
  rows[Math.max(0, rows.indexOf(document.activeElement) + by)]?.focus();
}
