// Trades the access token for a session cookie. The page never stores the token.

import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { t } from "./i18n.js";
import { errorNotice } from "./ui.js";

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
