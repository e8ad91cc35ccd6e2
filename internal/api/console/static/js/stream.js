// Follows a session's events. EventSource cannot send a header, so this reads the stream with fetch.

import { ApiError, parse, request } from "./api.js";
import { report, sleep } from "./link.js";

const RETRY_MS = 1000;
// The node sends a heartbeat every 15 s.
const SILENCE_MS = 40_000;

/** Calls on.event and on.delta until signal ends, and on.gap where deltas may have been lost. No event is missed or repeated. */
export async function follow(sessionID, on, signal) {
  let cursor = "0";
  let connection;
  let heardAt = Date.now();
  // A browser has six connections to a host, so hidden tabs must not each hold one.
  document.addEventListener("visibilitychange", () => document.hidden && connection?.abort(), { signal });

  async function listen() {
    connection = new AbortController();
    const watchSilence = () => setTimeout(() => connection.abort(), SILENCE_MS);
    let timer = watchSilence();
    try {
      const response = await request(`/event?session=${sessionID}&live=true&notes=true`, {
        headers: { "Last-Event-ID": cursor },
        signal: AbortSignal.any([signal, connection.signal]),
      });
      report(follow, signal);
      heardAt = Date.now();
      for await (const batch of frames(response.body)) {
        clearTimeout(timer);
        [timer, heardAt] = [watchSilence(), Date.now()];
        for (const { id, event, data, notes = "[]" } of batch) {
          if (event === "delta") on.delta(parse(data));
          else if (data) on.event(parse(data), parse(notes));
          cursor = id ?? cursor;
        }
      }
    } finally {
      clearTimeout(timer);
      on.gap();
    }
  }

  while (!signal.aborted) {
    const error = document.hidden ? undefined : await listen().catch((error) => error);
    if (error?.status === 404) return report(follow, signal);
    if (error && !document.hidden) report(follow, signal, error instanceof ApiError ? error : new Error("The stream of events broke off."), heardAt);
    await sleep(RETRY_MS, [signal, "abort"], [document, "visibilitychange"]);
  }
}

/** Yields the complete frames of each chunk, as objects of their fields. */
async function* frames(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    yield blocks.map((block) => Object.fromEntries(block.split("\n").map(field)));
  }
}

function field(line) {
  const colon = line.indexOf(": ");
  return [line.slice(0, colon), line.slice(colon + 2)];
}
