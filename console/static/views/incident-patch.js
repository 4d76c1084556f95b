// Brings the page up to date in place, so that focus, open sections and typed text survive an update.
// Elements are matched by `data-key`, else by tag and order. Listeners are not carried over: delegate them.

const READERS_OWN = new Set(["open", "checked"]);
const keyOf = (node) => `${node.nodeName}|${node.dataset?.key ?? ""}`;

/** Makes the children of `parent` equal to `fresh`. One that is already on the page is left as it is. */
export function patch(parent, children) {
  const fresh = children.flat().filter(Boolean);
  const old = Map.groupBy([...parent.childNodes].filter((node) => !fresh.includes(node)), keyOf);
  const wanted = fresh.map((node) => {
    const kept = node.parentNode === parent ? null : old.get(keyOf(node))?.shift();
    if (kept) update(kept, node);
    return kept ?? node;
  });
  for (const stale of [...old.values()].flat()) stale.remove();
  // Moving an element blurs it, so the one with the focus stays, and the others move around it.
  let cursor = parent.firstChild;
  for (const node of wanted) {
    if (node === cursor || (node.parentNode === parent && node.contains(document.activeElement))) {
      cursor = node.nextSibling;
    } else parent.insertBefore(node, cursor);
  }
}

function update(node, fresh) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !READERS_OWN.has(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value && !READERS_OWN.has(name)) node.setAttribute(name, value);
  }
  patch(node, [...fresh.childNodes]);
}
