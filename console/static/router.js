// Hash routes. `views/NAME.js` exports `mount(root, params, kept)`, which returns a clean-up function or a promise
// of one, and is styled by `views/NAME.css`. `params` has the hash's query, and `id`. A view is mounted again after a
// change of language or signing in, and then finds in `kept` what it put there.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { t } from "./i18n.js";
import { emptyState, errorNotice, setTitle } from "./ui.js";

const ROUTES = [
  { pattern: /^\/?$/, view: "inbox" },
  { pattern: /^\/case\/(.+)$/, view: "incident", tab: "inbox" },
  { pattern: /^\/replay(?:\/(.+))?$/, view: "replay" },
  { pattern: /^\/analytics$/, view: "analytics" },
  { pattern: /^\/ask$/, view: "ask" },
];
const sheets = new Map();
let visit = 0;
let cleanUp = null;
let mounted = null;

export function route() {
  const [, path, query] = location.hash.slice(1).match(/^([^?]*)\??(.*)$/);
  const found = ROUTES.find(({ pattern }) => pattern.test(path));
  if (!found) return {};
  const given = new URLSearchParams(query);
  const params = Object.fromEntries([...given.keys()].map((name) => [name, given.getAll(name).join()]));
  const id = path.match(found.pattern)[1];
  if (id) params.id = decoded(id);
  return { view: found.view, tab: found.tab ?? found.view, params };
}

/** Keeps a view's state in the address, so that it can be shared, without mounting the view again. */
export function setQuery(params) {
  // The address changes a moment before the view is told to leave.
  if (route().view !== mounted) return;
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value));
  history.replaceState(null, "", `${location.hash.split("?")[0] || "#/"}${query.size ? `?${query}`.replaceAll("%2C", ",") : ""}`);
}

export function leave() {
  cleanUp?.();
  cleanUp = null;
  return ++visit;
}

export async function show(main, kept) {
  const mine = leave();
  const { view, tab, params } = route();
  mounted = view;
  // Each visit has a root of its own, so that a late reply cannot draw over the next view.
  const root = h("div", { class: "view", "data-view": view });
  setTitle(t(view ? `nav.${tab}` : "missing.title"));
  if (!view) {
    const back = h("a", { class: "btn", href: "#/" }, t("nav.inbox"));
    fill(main, fill(root, emptyState("search", t("missing.title"), back)));
    return;
  }
  try {
    const [module] = await Promise.all([import(`./views/${view}.js`), style(view)]);
    if (mine !== visit) return;
    fill(main, root);
    const stop = await module.mount(root, params, kept);
    if (mine === visit) cleanUp = stop;
    else stop?.();
  } catch (error) {
    console.error(error);
    // A module that failed does not say why, and the browser asks for it again only after a reload.
    const reason = await get("/api/session").then(() => error, (outage) => outage);
    if (mine === visit) fill(main, fill(root, errorNotice(reason, () => location.reload())));
  }
}

function style(view) {
  if (!sheets.has(view)) {
    const href = new URL(`views/${view}.css`, import.meta.url).href;
    sheets.set(view, new Promise((done) => document.head.append(h("link", { rel: "stylesheet", href, onload: done, onerror: done }))));
  }
  return sheets.get(view);
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
