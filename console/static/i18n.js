// Strings, numbers and times in the reader's language. A catalogue is flat: {"inbox.title": "Inbox"}.

import { recall } from "./prefs.js";

export const LANGUAGES = { en: "English", es: "Español", fr: "Français", de: "Deutsch", "zh-Hans": "简体中文" };
const CATALOGUES = ["shell", "inbox", "analytics", "ask", "incident"];
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const NONE = "–";

let current = "en";
let strings = {};

export const language = () => current;

/** The browser's own variant of the language, so that en-GB gets its dates and its voice. */
export function locale(lang = current) {
  const same = (tag) => base(tag) === base(lang) && !/-(Hant|TW|HK|MO)|@/i.test(tag);
  return navigator.languages.find(same) ?? { en: "en-US", es: "es-ES", fr: "fr-FR", de: "de-DE", "zh-Hans": "zh-CN" }[lang];
}

export function preferredLanguage() {
  const offered = (tag) => tag && Object.keys(LANGUAGES).find((lang) => base(lang) === base(tag));
  return [recall("language"), ...navigator.languages].map(offered).find(Boolean) ?? "en";
}

/** Loads the language over English, which stands in for a catalogue that cannot be had. */
export async function setLanguage(lang) {
  const paths = [...new Set(["en", lang])].flatMap((one) => CATALOGUES.map((name) => `i18n/${one}/${name}.json`));
  strings = Object.assign({}, strings, ...(await Promise.all(paths.map(load))));
  current = document.documentElement.lang = lang;
}

/** With a numeric `count`, `key.one` or `key.other` is preferred to `key`. An unknown key is returned as it is. */
export function t(key, vars = {}) {
  const form = typeof vars.count === "number" && new Intl.PluralRules(current).select(vars.count);
  const text = (form && (strings[`${key}.${form}`] ?? strings[`${key}.other`])) || strings[key] || key;
  return text.replace(/\{(\w+)\}/g, (_, name) => (typeof vars[name] === "number" ? number(vars[name]) : (vars[name] ?? "")));
}

export const has = (key) => key in strings;
export const number = (value, options) => (value == null ? NONE : new Intl.NumberFormat(locale(), options).format(value));
export const percent = (share) => number(share, { style: "percent" });
export const usd = (value) => number(value, { style: "currency", currency: "USD", maximumFractionDigits: value < 1 ? 4 : 2 });
export const list = (items, options) => new Intl.ListFormat(locale(), options).format(items);

export function dateTime(at, options = { dateStyle: "medium", timeStyle: "short" }) {
  return at == null ? NONE : new Intl.DateTimeFormat(locale(), options).format(new Date(at));
}

export function duration(seconds) {
  if (seconds == null) return NONE;
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? UNITS.at(-1);
  const value = seconds / size;
  return number(value, { style: "unit", unit, maximumFractionDigits: value < 10 ? 1 : 0 });
}

export function ago(at) {
  const seconds = (Date.now() - new Date(at)) / 1000;
  if (seconds < 60) return new Intl.RelativeTimeFormat(locale(), { numeric: "auto" }).format(0, "second");
  const [unit, size] = UNITS.find(([, size]) => seconds >= size);
  return new Intl.RelativeTimeFormat(locale(), { style: "short" }).format(-Math.floor(seconds / size), unit);
}

const base = (tag) => tag.split("-")[0].toLowerCase();

async function load(path) {
  try {
    const response = await fetch(new URL(path, import.meta.url));
    return response.ok ? await response.json() : {};
  } catch {
    return {};
  }
}
