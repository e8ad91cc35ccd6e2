// Keeps a page fresh, and says so when it is not.

import { api } from "./api.js";
import { fill } from "./dom.js";
import { clock } from "./text.js";

const troubles = new Map();
let alarm;

/** Emits "change" when doubt may give another answer. */
export const link = new EventTarget();

/** Why the page cannot say that all is well, if it cannot. */
export const doubt = () => (troubles.size > 0 ? "This page is out of date" : alarm?.title);

/** Whether what the page shows of the work may no longer be so. */
export const outdated = () => troubles.size > 0 || Boolean(alarm?.halts);

function show() {
  const [trouble] = [...troubles.values()].sort((a, b) => a.since - b.since);
  const [light, outage] = ["link", "outage"].map((id) => document.getElementById(id));
  outage.hidden = !trouble;
  if (trouble) fill(outage, `Not updated since ${clock(trouble.since)}, and trying again. ${trouble.error.message}`);
  const state = trouble ? "Disconnected" : alarm?.halts ? "Stopped" : alarm ? "Trouble" : "Live";
  if (light.textContent === state) return;
  light.textContent = state;
  light.className = doubt() ? "failed" : "achieved";
  link.dispatchEvent(new Event("change"));
}

/** Records how a source of data is doing, until signal ends: nothing if it is well, or an error and when it was last well. */
export function report(source, signal, error, since) {
  if (signal.aborted) return;
  if (error) troubles.set(source, { error, since, signal });
  else troubles.delete(source);
  show();
}

/** Sets the cluster's alarm, a {title, halts}, or none. */
export function setAlarm(value) {
  alarm = value;
  show();
}

/** Drops the troubles of the sources that have ended. */
export function forgetTroubles() {
  if (troubles.size === 0) return;
  for (const [source, { signal }] of troubles) if (signal.aborted) troubles.delete(source);
  show();
}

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
// An answer may have been slow only because the node was frozen, and the page must not stay stale for that.
const MAX_REST_MS = 3000;

/**
 * Runs refresh every interval ms, and soon after a command or a call of the function that it returns.
 * It rests for twice as long as it worked, and does nothing in a hidden tab.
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
    let freshAt = Date.now();
    while (!signal.aborted) {
      stale = false;
      let worked = 0;
      if (!document.hidden) {
        const start = performance.now();
        const error = await refresh().catch((error) => error);
        report(refresh, signal, error, freshAt);
        if (!error) [freshAt, worked] = [Date.now(), performance.now() - start];
      }
      await sleep(Math.min(Math.max(MIN_REST_MS, 2 * worked), MAX_REST_MS), [api, "changed"]);
      if (!stale) await sleep(interval, [bell, "ring"], [signal, "abort"]);
    }
  })();
  return wake;
}
