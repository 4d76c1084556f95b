// The JSON API and its event stream. Paths are whole: get("/api/inbox", {q: "orders"}).

import { t } from "./i18n.js";

const RETRY_MS = 3000;
const PROBE_MS = 1000;
const BAD_GATEWAY = 502;

export class ApiError extends Error {
  /** `status` is 0 when the server did not answer. The message can be shown as it is. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether the server is away. Behind a proxy, the proxy says so. */
  get unreachable() {
    return this.status === 0 || this.status === BAD_GATEWAY;
  }
}

/** Emits `connection` (detail: live, offline) and `unauthorized`. */
export const signals = new EventTarget();
const listeners = new Set();
let source = null;
let retry = null;
let position = null;
let probe = null;

export function get(path, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value != null && value !== ""));
  return request(query.size ? `${path}?${query}` : path);
}

/** A Blob or File is sent as it is; anything else as JSON. */
export function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: body instanceof Blob ? body : JSON.stringify(body) });
}

export const remove = (path) => request(path, { method: "DELETE" });

/**
 * Calls `onCase(row)` with the inbox row of each case that changes, and `onResync()` when what was read
 * before may be stale, because the stream had no place to resume from.
 * Returns a function that stops both.
 */
export function subscribe(onCase, onResync) {
  const listener = { onCase, onResync };
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Opens the one stream that all views share, from where the last one stopped. */
export function connect() {
  disconnect();
  const stream = new EventSource(position === null ? "/api/events" : `/api/events?after=${position}`);
  source = stream;
  const resync = () => [...listeners].forEach((listener) => listener.onResync?.());
  const on = (name, handle) =>
    stream.addEventListener(name, (event) => {
      const first = position === null;
      position = event.lastEventId;
      handle(JSON.parse(event.data), first);
    });
  on("ready", (_, first) => {
    emit("connection", "live");
    if (first) resync();
  });
  on("reset", resync);
  on("case", (row) => [...listeners].forEach((listener) => listener.onCase(row)));
  stream.addEventListener("error", async () => {
    emit("connection", "offline");
    // The browser retries a dropped stream by itself, but not one that was refused, and it hides the status.
    if (stream.readyState !== EventSource.CLOSED) return;
    retry = setTimeout(connect, RETRY_MS);
    const session = await get("/api/session").catch(() => null);
    if (session?.signed_in === false && source === stream) emit("unauthorized");
  });
}

export function disconnect() {
  clearTimeout(retry);
  source?.close();
  source = null;
}

const emit = (name, detail) => signals.dispatchEvent(new CustomEvent(name, { detail }));

/**
 * Calls back once, when a server that was away answers. The stream cannot tell: it is closed while signed out, and
 * may outlive a lost request.
 */
export function whenReachable(callback) {
  probe ??= answers().finally(() => (probe = null));
  probe.then(callback);
}

async function answers() {
  do await new Promise((done) => setTimeout(done, PROBE_MS));
  while (await fetch("/api/session").then(({ status }) => status >= 500, () => true));
}

async function request(url, options) {
  const response = await fetch(url, options).catch(() => null);
  if (!response || response.status === BAD_GATEWAY) throw new ApiError(response?.status ?? 0, t("error.unreachable"));
  const body = await response.json().catch(() => null);
  if (response.ok) return body;
  if (response.status === 401) emit("unauthorized");
  const detail = Array.isArray(body?.detail) ? body.detail.map((one) => one.msg).join(" ") : body?.detail;
  throw new ApiError(response.status, typeof detail === "string" ? detail : t("error.status", { status: `${response.status}` }));
}
