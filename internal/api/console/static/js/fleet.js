// The board's copy of the session list. It is polled, since the stream of all
// events would carry every transcript of the fleet.

import { get, pages } from "./api.js";
import { AT_REST, IN_FLIGHT, labelsOf, STATUSES, statusOf, why } from "./standing.js";

// Sessions at rest are most of a large store and seldom change, so listing them gets this share of the time.
const AT_REST_SHARE = 1 / 30;
const PAGE_SIZE = 1000;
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
    const seen = new Set();
    const take = (sessions) => {
      for (const session of sessions) {
        seen.add(session.id);
        this.#keep(session);
      }
      changed();
    };
    const list = async (status) => {
      for await (const page of pages("/session", { status, limit: PAGE_SIZE }, signal)) take(page);
    };
    const unseen = (atRest) => [...this.items].filter(([id, item]) => !seen.has(id) && AT_REST.includes(item.status) === atRest).map(([id]) => id);

    await list("approval,paused,failed");
    await list(IN_FLIGHT.join());
    // The index trails the sessions, so no status may find a new one yet.
    take(await get("/session", signal));
    if (unseen(false).length > MAX_LOOKUPS || performance.now() >= this.#atRestDue) {
      const start = performance.now();
      await list(AT_REST.join());
      for (const id of unseen(true)) this.items.delete(id);
      this.#atRestDue = start + (performance.now() - start) / AT_REST_SHARE;
      this.complete = true;
    }
    await Promise.all(unseen(false).slice(0, MAX_LOOKUPS).map((id) => this.#lookUp(id, signal)));
    changed();
  }

  async #lookUp(id, signal) {
    const [session] = await get(`/session?prefix=${id}`, signal);
    if (session) this.#keep(session);
    else this.items.delete(id);
  }

  #keep(session) {
    const known = this.items.get(session.id);
    const status = statusOf(session);
    // Why a session is queued, and whether it is stranded, change without an event.
    const version = `${session.seq} ${status} ${session.waiting?.for} ${session.waiting?.detail}`;
    if (known && (known.session.seq > session.seq || known.version === version)) return;
    const { cause, detail } = why(session);
    const { goal, approval } = session;
    const labels = labelsOf(session);
    const words = [
      goal?.condition, goal?.check, STATUSES[status], cause, detail, ...labels, approval?.tool, JSON.stringify(approval?.arguments),
      session.model, session.node, session.repo, session.workdir, session.batch, session.goal_id, session.submitter, session.result?.branch,
    ];
    this.items.set(session.id, {
      session, version, status, cause, detail, labels,
      text: words.join("\n").toLowerCase(),
      // A running session is updated all the time, and its row must hold still.
      time: Date.parse(IN_FLIGHT.includes(status) ? session.created_at : session.updated_at),
    });
  }
}

/** The most urgent first, and the newest first among equals. */
export const byUrgency = (a, b) => RANK.indexOf(a.status) - RANK.indexOf(b.status) || b.time - a.time;
