// The node's HTTP API. The token leaves this file only in the Authorization header.

const TOKEN = "harness-token";
const PAGE_SIZE = 1000;
const READ_TIMEOUT_MS = 30_000;

/** Emits "signedout", and "changed" after each command. */
export const api = new EventTarget();

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const signedIn = () => sessionStorage.getItem(TOKEN) !== null;

export async function signIn(token) {
  if (/[^ -~]/.test(token)) throw new ApiError(401, "A token has only plain characters.");
  await send(token, "/node", {});
  sessionStorage.setItem(TOKEN, token);
}

export function signOut() {
  sessionStorage.removeItem(TOKEN);
  api.dispatchEvent(new Event("signedout"));
}

async function send(token, path, options) {
  const headers = { ...options.headers, Authorization: `Bearer ${token}` };
  // Relative to the page, since a program may mount the node under a path.
  const response = await fetch(`.${path}`, { ...options, headers, redirect: "error" }).catch(() => {
    throw new ApiError(0, "The node does not answer.");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new ApiError(response.status, refusal.error ?? `The node answered with status ${response.status}.`);
}

export async function request(path, options = {}) {
  try {
    return await send(sessionStorage.getItem(TOKEN), path, options);
  } catch (error) {
    if (error.status === 401 && signedIn()) signOut();
    throw error;
  }
}

const LONG_NUMBER = /[:,[]\s*-?\d{16}/;

/** JSON.parse, except that a number too long for JavaScript keeps its digits, as a call under approval must. */
export function parse(json) {
  if (!LONG_NUMBER.test(json) || !JSON.rawJSON) return JSON.parse(json);
  return JSON.parse(json, (_, value, { source }) => (Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value));
}

async function read(path, signal) {
  const response = await request(path, { signal: AbortSignal.any([signal, AbortSignal.timeout(READ_TIMEOUT_MS)]) });
  const next = response.headers.get("Link")?.match(/<(\/session\?[^>]*)>; rel="next"/)?.[1];
  return { value: parse(await response.text()), next };
}

export const get = async (path, signal) => (await read(path, signal)).value;

/** Yields the sessions that match a filter, a page at a time. */
export async function* sessionPages(filter, signal) {
  for (let path = `/session?${new URLSearchParams({ ...filter, limit: PAGE_SIZE })}`; path; ) {
    const { value, next } = await read(path, signal);
    yield value;
    path = next;
  }
}

/** Sends a command. With the same key, a repeat after a lost answer does nothing twice. */
export async function post(path, body, key = newKey()) {
  const headers = { "Content-Type": "application/json", "Idempotency-Key": key };
  const response = await request(path, { method: "POST", headers, body: JSON.stringify(body) });
  api.dispatchEvent(new Event("changed"));
  return response.status === 204 ? null : response.json();
}

// crypto.randomUUID is missing on a page that comes over plain HTTP.
export const newKey = () => `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;
