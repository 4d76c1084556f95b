// Keeps what a view has read current, however fast the cases change.

import { subscribe } from "./api.js";

/**
 * Reads now, and again when a case changes, at most once in `pauseMs`. `refresh` reads at once, and drops the
 * reply to any earlier read.
 */
export function live({ read, draw, fail, pauseMs }) {
  let turn = 0;
  let timer = null;
  let busy = false;
  let stale = false;

  async function refresh() {
    const mine = ++turn;
    clearTimeout(timer);
    busy = true;
    stale = false;
    const show = await read().then((data) => () => draw(data), (error) => () => fail(error));
    if (mine !== turn) return;
    timer = setTimeout(() => (stale ? refresh() : (busy = false)), pauseMs);
    show();
  }

  const changed = () => (busy ? (stale = true) : refresh());
  const unsubscribe = subscribe(changed, changed);
  refresh();
  return {
    refresh,
    stop() {
      turn++;
      clearTimeout(timer);
      unsubscribe();
    },
  };
}
