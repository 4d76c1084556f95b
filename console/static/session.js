// Signing in and out. The access token is traded for a cookie, and the page never stores it.

import { post, remove } from "./api.js";
import { fill, h } from "./dom.js";
import { t } from "./i18n.js";
import { forgetPerson } from "./prefs.js";
import { errorNotice } from "./ui.js";

const otherTabs = new BroadcastChannel("rootcase.sign-out");
otherTabs.addEventListener("message", forget);

/** The address that `serve` prints ends in `#token=…`, which is traded for a cookie and taken out of sight. */
export async function signInFromAddress() {
  const [, token, route] = location.hash.match(/^#token=([\w-]+)(.*)$/) ?? [];
  if (!token) return false;
  history.replaceState(null, "", `${location.pathname}${location.search}#${route || "/"}`);
  return post("/api/session", { token }).then(() => true, () => false);
}

/** Throws if the cookie could not be taken away. */
export async function signOut() {
  await remove("/api/session");
  otherTabs.postMessage(null);
  forget();
}

/** A tab holds answers, drafts and a stream that was let in earlier. None may pass to the next person. */
function forget() {
  forgetPerson();
  location.reload();
}

export function tokenPrompt(onAccepted) {
  const input = h("input", { id: "token", type: "password", required: true, autocomplete: "current-password" });
  const problem = h("div");
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await post("/api/session", { token: input.value.trim() });
      onAccepted();
    } catch (error) {
      fill(problem, errorNotice(error.status === 401 ? new Error(t("token.wrong")) : error));
      input.select();
    }
  }
  return h(
    "form",
    { class: "card stack token", onsubmit },
    h("h1", null, t("token.title")),
    h("p", { class: "muted" }, t("token.help")),
    h("label", { class: "field" }, t("token.label"), input),
    problem,
    h("button", { class: "btn primary" }, t("token.submit")),
  );
}
