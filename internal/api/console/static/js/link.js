// Keeps a page fresh, and says so when it is not.

import { api } from "./api.js";
import { fill } from "./dom.js";
import { clock } from "./text.js";

const troubles = new Map();

/** Records how a source of data is doing, until signal ends: an error, or nothing if it is well. */
export function report(source, signal, error) {
  if (signal.aborted) return;
  if (!error) troubles.delete(source);
  else troubles.set(source, { error, since: troubles.get(source)?.since ?? Date.now() });
  const [trouble] = troubles.values();
  const [link, outage] = ["link", "outage"].map((id) => document.getElementById(id));
  const state = trouble ? "Disconnected" : "Live";
  if (link.textContent !== state) link.textContent = state;
  link.className = trouble ? "failed" : "achieved";
  outage.hidden = !trouble;
  if (trouble) fill(outage, `Not updated since ${clock(trouble.since)}, and trying again. ${trouble.error.message}`);
}

export const forgetTroubles = () => troubles.clear();

/** Resolves after ms, or sooner if one of the [target, event] pairs fires. */
export function sleep(ms, ...wakers) {
  const { promise, resolve } = Promise.withResolvers();
  const awake = new AbortController();
  const timer = setTimeout(resolve, ms);
  for (const [target, event] of wakers) target.addEventListener(event, resolve, { signal: awake.signal });
  return promise.finally(() => {
    clearTimeout(timer);
    awake.abort();
  });
}

const MIN_REST_MS = 250;

/**
 * Runs refresh every interval ms, and soon after a command or a call of the function that it returns.
 * It rests for at least twice as long as it worked, and does nothing in a hidden tab.
 */
export function poll(refresh, interval, signal) {
  const bell = new EventTarget();
  let stale = false;
  const wake = () => {
    stale = true;
    bell.dispatchEvent(new Event("ring"));
  };
  api.addEventListener("changed", wake, { signal });
  document.addEventListener("visibilitychange", wake, { signal });
  (async () => {
    while (!signal.aborted) {
      stale = false;
      const start = performance.now();
      if (!document.hidden) report(refresh, signal, await refresh().catch((error) => error));
      await sleep(Math.max(MIN_REST_MS, 2 * (performance.now() - start)), [api, "changed"]);
      if (!stale) await sleep(interval, [bell, "ring"], [signal, "abort"]);
    }
  })();
  return wake;
}
