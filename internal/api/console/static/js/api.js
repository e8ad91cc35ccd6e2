// The node's HTTP API. The token leaves this file only in the Authorization header.

const TOKEN = "harness-token";
const IDENTITY = "harness-identity";
const READ_TIMEOUT_MS = 30_000;
const COMMAND_TIMEOUT_MS = 60_000;

/** Emits "signedout", "refused" when the token is no longer accepted, and "changed" after each command. */
export const api = new EventTarget();

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The token's name, its role and the operations that the role allows, or null. */
export let identity = JSON.parse(sessionStorage.getItem(IDENTITY));

export const signedIn = () => identity !== null;

/** Whether the token may use an operation, on a session or a batch if one is given. The node enforces it. */
export function may(operation, owned) {
  return Boolean(identity?.operations.includes(operation)) && (!owned || identity.role !== "submitter" || owned.submitter === identity.name);
}

export async function signIn(token) {
  if (/[^ -~]/.test(token)) throw new ApiError(401, "A token has only plain characters.");
  identity = await (await send(token, "/whoami", { signal: within(READ_TIMEOUT_MS) })).json();
  sessionStorage.setItem(TOKEN, token);
  sessionStorage.setItem(IDENTITY, JSON.stringify(identity));
}

export function signOut() {
  identity = null;
  sessionStorage.removeItem(TOKEN);
  sessionStorage.removeItem(IDENTITY);
  api.dispatchEvent(new Event("signedout"));
}

const within = (ms, signal) => AbortSignal.any([AbortSignal.timeout(ms), signal].filter(Boolean));

async function send(token, path, options) {
  const headers = { ...options.headers, Authorization: `Bearer ${token}` };
  // Relative to the page, since a program may mount the node under a path.
  const response = await fetch(`.${path}`, { ...options, headers, redirect: "error" }).catch(() => {
    throw new ApiError(0, `The node does not answer.${options.method ? " It may still carry this out. Sending it again is safe." : ""}`);
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new ApiError(response.status, refusal.error ?? `The node answered with status ${response.status}.`);
}

export async function request(path, options) {
  const token = sessionStorage.getItem(TOKEN);
  try {
    return await send(token, path, options);
  } catch (error) {
    if (error.status === 401 && token && token === sessionStorage.getItem(TOKEN)) api.dispatchEvent(new Event("refused"));
    throw error;
  }
}

const LONG_NUMBER = /[:,[]\s*-?\d{16}/;

/** JSON.parse, except that a number too long for JavaScript keeps its digits, as a call under approval must. */
export function parse(json) {
  if (!LONG_NUMBER.test(json) || !JSON.rawJSON) return JSON.parse(json);
  return JSON.parse(json, (_, value, { source }) => (Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value));
}

async function read(path, signal, patience = READ_TIMEOUT_MS) {
  const response = await request(path, { signal: within(patience, signal) });
  const next = response.headers.get("Link")?.match(/<(\/\w+\?[^>]*)>; rel="next"/)?.[1];
  return { value: parse(await response.text()), next };
}

export const get = async (path, signal, patience) => (await read(path, signal, patience)).value;

export const download = async (path, signal) => (await request(path, { signal: within(COMMAND_TIMEOUT_MS, signal) })).blob();

/** Yields a list, a page at a time. */
export async function* pages(list, query, signal) {
  for (let path = `${list}?${new URLSearchParams(query)}`; path; ) {
    const { value, next } = await read(path, signal);
    yield value;
    path = next;
  }
}

/** Sends a command. With the same key, a repeat after a lost answer does nothing twice. */
async function command(method, path, body, key = newKey()) {
  const headers = { "Content-Type": "application/json", "Idempotency-Key": key };
  const response = await request(path, { method, headers, body: JSON.stringify(body), signal: within(COMMAND_TIMEOUT_MS) });
  api.dispatchEvent(new Event("changed"));
  return response.status === 204 ? null : response.json();
}

export const post = (path, body, key) => command("POST", path, body, key);
export const remove = (path, key) => command("DELETE", path, undefined, key);

// crypto.randomUUID is missing on a page that comes over plain HTTP.
export const newKey = () => `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;
