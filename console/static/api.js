// The JSON API and its event stream. Paths are whole: get("/api/inbox", {q: "orders"}).

import { t } from "./i18n.js";

const RETRY_MS = 3000;

export class ApiError extends Error {
  /** `status` is 0 when the server did not answer. The message can be shown as it is. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Emits `connection` (detail: live, offline) and `unauthorized`. */
export const signals = new EventTarget();
const listeners = new Set();
let source = null;
let retry = null;

export function get(path, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value != null && value !== ""));
  return request(query.size ? `${path}?${query}` : path);
}

/** A Blob or File is sent as it is; anything else as JSON. */
export function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: body instanceof Blob ? body : JSON.stringify(body) });
}

/**
 * Calls `onCase(row)` with the inbox row of each case that changes, and `onResync()` whenever a stream opens
 * with no place to resume from, so that what was read before may be stale. Returns a function that stops both.
 */
export function subscribe(onCase, onResync) {
  const listener = { onCase, onResync };
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Opens the one stream that all views share. */
export function connect() {
  disconnect();
  let resumable = false;
  source = new EventSource("/api/events");
  source.addEventListener("open", () => {
    emit("connection", "live");
    if (!resumable) for (const listener of [...listeners]) listener.onResync?.();
  });
  source.addEventListener("case", (event) => {
    resumable = true;
    const row = JSON.parse(event.data);
    for (const listener of [...listeners]) listener.onCase(row);
  });
  source.addEventListener("error", () => {
    emit("connection", "offline");
    // The browser retries a dropped stream by itself, but not one that was refused, as by a proxy's 502.
    if (source.readyState === EventSource.CLOSED) retry = setTimeout(connect, RETRY_MS);
  });
}

export function disconnect() {
  clearTimeout(retry);
  source?.close();
}

const emit = (name, detail) => signals.dispatchEvent(new CustomEvent(name, { detail }));

async function request(url, options) {
  let response;
  try {
    response = await fetch(url, options);
  } catch {
    throw new ApiError(0, t("error.unreachable"));
  }
  const body = await response.json().catch(() => null);
  if (response.ok) return body;
  if (response.status === 401) emit("unauthorized");
  const detail = Array.isArray(body?.detail) ? body.detail.map((one) => one.msg).join(" ") : body?.detail;
  throw new ApiError(response.status, typeof detail === "string" ? detail : t("error.status", { status: `${response.status}` }));
}
