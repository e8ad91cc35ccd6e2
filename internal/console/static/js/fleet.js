// The board's copy of the session list. It is polled, since the stream of all
// events would carry every transcript of the fleet.

import { get, sessionPages } from "./api.js";
import { AT_REST, STATUSES, statusOf, why } from "./standing.js";

const UNSETTLED = "approval,paused,failed,waiting,running";
// Sessions at rest are most of a large store and seldom change, so listing them gets this share of the time.
const AT_REST_SHARE = 1 / 30;
const MAX_LOOKUPS = 24;
const RANK = Object.keys(STATUSES);

export class Fleet {
  /** Each session by ID, with what sorting and searching need. */
  items = new Map();
  /** False until every session has been listed once. */
  complete = false;
  #atRestDue = 0;

  /** Brings the list up to date, and calls changed as parts of it arrive: the urgent ones first. */
  async refresh(signal, changed) {
    const unsettled = await this.#list(UNSETTLED, signal, changed);
    const left = [...this.items.values()].filter((item) => !AT_REST.includes(item.status) && !unsettled.has(item.session.id));
    if (left.length > MAX_LOOKUPS || performance.now() >= this.#atRestDue) {
      const start = performance.now();
      const atRest = await this.#list(AT_REST.join(), signal, changed);
      for (const [id, item] of this.items) if (AT_REST.includes(item.status) && !atRest.has(id)) this.items.delete(id);
      this.#atRestDue = start + (performance.now() - start) / AT_REST_SHARE;
      this.complete = true;
    }
    const unseen = left.filter((item) => this.items.get(item.session.id) === item);
    await Promise.all(unseen.slice(0, MAX_LOOKUPS).map((item) => this.#lookUp(item.session.id, signal)));
    changed();
  }

  async #list(status, signal, changed) {
    const seen = new Set();
    for await (const page of sessionPages({ status }, signal)) {
      for (const session of page) {
        seen.add(session.id);
        this.#keep(session);
      }
      if (page.length) changed();
    }
    return seen;
  }

  async #lookUp(id, signal) {
    const [session] = await get(`/session?prefix=${id}`, signal);
    if (session) this.#keep(session);
    else this.items.delete(id);
  }

  #keep(session) {
    const known = this.items.get(session.id);
    const status = statusOf(session);
    if (known && (known.session.seq > session.seq || (known.session.seq === session.seq && known.status === status))) return;
    const { cause, detail } = why(session);
    const labels = Object.entries(session.labels ?? {}).map(([name, value]) => `${name}=${value}`);
    const words = [session.id, session.goal?.condition, session.model, session.node, session.repo, cause, detail, ...labels];
    this.items.set(session.id, {
      session, status, cause, detail, labels,
      text: [...words, JSON.stringify(session.approval?.arguments)].join("\n").toLowerCase(),
      // A running session is updated all the time, and its row must hold still.
      time: Date.parse(status === "running" || status === "waiting" ? session.created_at : session.updated_at),
    });
  }

  /** The items that hold every word of query. */
  search(query) {
    const words = query.toLowerCase().split(/[\s…]+/);
    return [...this.items.values()].filter((item) => words.every((word) => item.text.includes(word)));
  }
}

/** The most urgent first, and the newest first among equals. */
export const byUrgency = (a, b) => RANK.indexOf(a.status) - RANK.indexOf(b.status) || b.time - a.time;
