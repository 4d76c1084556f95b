// Builds elements. Strings become text nodes and are never parsed, so users' text stays text.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked", "selected"]);

/**
 * h("a", {class: ["btn", on && "active"], href, onclick, style: {"--w": "3px"}}, "text", [more])
 * Null and false are left out, but `aria-*` spells its booleans. Styles go through the CSSOM, as the CSP requires.
 */
export const h = (tag, attrs, ...children) => build(document.createElement(tag), attrs, children);
export const svg = (tag, attrs, ...children) => build(document.createElementNS(SVG, tag), attrs, children);

/** Replaces an element's children, which are read as `h` reads them. */
export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

/** A link from data may be http(s) or stay on this page; `javascript:` and the like give null. */
export function safeUrl(url) {
  try {
    return url && ["http:", "https:"].includes(new URL(url, location.href).protocol) ? url : null;
  } catch {
    return null;
  }
}

function nodes(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
}

function build(element, attrs, children) {
  element.append(...nodes(children));
  for (const [name, value] of Object.entries(attrs ?? {})) {
    if (value == null) continue;
    if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value === false) continue;
    else if (name.startsWith("on")) element.addEventListener(name.slice(2).toLowerCase(), value);
    else if (name === "class") element.setAttribute(name, [value].flat().filter(Boolean).join(" "));
    else if (name === "style") for (const entry of Object.entries(value)) element.style.setProperty(...entry);
    else if (name === "href" && !safeUrl(value)) continue;
    else if (PROPERTIES.has(name)) element[name] = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

/** `fill`, for what is redrawn under the reader: the focus and open details stay with the same `data-key`. */
export function refill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
  const open = new Set([...element.querySelectorAll("details[open] > summary")].map((summary) => summary.dataset.key));
  fill(element, children);
  for (const keyed of element.querySelectorAll("[data-key]")) {
    if (open.has(keyed.dataset.key)) keyed.parentElement.open = true;
    if (keyed.dataset.key === focused) keyed.focus({ preventScroll: true });
  }
  return element;
}
