// A case, kept up to date from the event stream.

import { get, subscribe } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { announce, emptyState, errorNotice, setTitle } from "../ui.js";
import { createPage } from "./incident-page.js";
import { say } from "./incident-parts.js";

const RETRY_MS = 3000;

export function mount(root, { id }) {
  const page = createPage(refresh);
  const trouble = h("div", { hidden: true });
  let view, retry, queued, gone = false, reading = Promise.resolve();

  async function read() {
    queued = null;
    clearTimeout(retry);
    if (gone) return;
    const next = await get(`/api/cases/${encodeURIComponent(view?.id ?? id)}`).catch((error) => error);
    if (gone) return;
    trouble.hidden = !(next instanceof Error);
    if (!trouble.hidden) {
      const back = h("a", { class: "btn", href: "#/" }, t("nav.inbox"));
      fill(trouble, next.status === 404 ? emptyState("search", say("missing"), h("p", {}, next.message), back) : errorNotice(next, refresh));
      // The event that led here will not come again.
      if (!next.status || next.status >= 500) retry = setTimeout(refresh, RETRY_MS);
      return;
    }
    if (!view) root.append(page.root);
    else if (view.status !== next.status || view.grade !== next.grade) announce(`${t(`status.${next.status}`)}. ${next.finding}`);
    view = next;
    setTitle(view.finding);
    page.update(view);
  }

  /** Reads run in order, and a burst of events asks for only one more. */
  function refresh() {
    return (queued ??= reading = reading.then(read, read));
  }

  fill(root, trouble);
  // While it is investigated, a case may join another, and then only that one's events come.
  const stop = subscribe((row) => (!view || row.id === view.id || view.status === "investigating") && refresh(), refresh);
  refresh();
  return () => {
    gone = true;
    clearTimeout(retry);
    stop();
    page.destroy();
  };
}
