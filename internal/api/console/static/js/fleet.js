// What the board shows. The node filters, counts and adds up; the page asks for only the rows that it has room for.

import { get, pages } from "./api.js";
import { CAUSES, NEEDS_ATTENTION } from "./standing.js";

const FIRST_ROWS = 25;
const MAX_PAGE = 1000;

export const causesOf = (status) => Object.keys(CAUSES).filter((cause) => CAUSES[cause].status === status);

/** The board's lists. Each is made of bands, from the most urgent, and a band is a set of causes. */
export const GROUPS = {
  "Needs attention": NEEDS_ATTENTION.map(causesOf),
  "In flight": ["waiting", "running"].map(causesOf),
  "Ready to take": [["ready"]],
  Queued: [["queued"]],
  "At rest": [["achieved"], ["idle"]],
};

/** How many of the sessions that some stats count have one of the causes. */
export const among = (stats, causes) => causes.reduce((total, cause) => total + (stats.by_cause[cause] ?? 0), 0);

/** The causes that a filter lets through, out of those given. */
const within = (filter, causes) => causes.filter((cause) => (!filter.cause || cause === filter.cause) && (!filter.status || CAUSES[cause].status === filter.status));

const queryOf = ({ batch, q }, causes = []) => Object.entries({ batch, search: q?.trim(), cause: causes.join() }).filter(([, value]) => value);

/** The sessions with one of the causes that match a filter, the newest first. */
export async function sessionsOf(filter, causes, most, signal) {
  const [wanted, sessions] = [within(filter, causes), []];
  if (wanted.length === 0 || most === 0) return sessions;
  for await (const page of pages("/session", [...queryOf(filter, wanted), ["limit", Math.min(most, MAX_PAGE)]], signal)) {
    if (sessions.push(...page) >= most) break;
  }
  return sessions.slice(0, most);
}

/** The node's totals for all the sessions, for those that the search has found, and for those that all the filters let through. */
export async function readTotals(filter, signal) {
  const asked = {};
  const stats = (query) => (asked[query] ??= get(`/stats?${new URLSearchParams(query)}`, signal));
  const causes = filter.status || filter.cause ? within(filter, Object.keys(CAUSES)) : [];
  const [all, found, shown] = await Promise.all([queryOf({ batch: filter.batch }), queryOf(filter), queryOf(filter, causes)].map(stats));
  return { all, found, shown };
}

/** The IDs of the paused batches, among the newest. Their goals count as queued, which alone looks like work that will go on. */
export async function readPausedBatches(all, signal) {
  const batches = all.by_cause.queued > 0 ? await get("/batch", signal) : [];
  return batches.filter(({ status }) => status === "paused").map(({ id }) => id);
}

/**
 * The first sessions of each group, by its title. limits has how many the reader has asked for.
 * settled is false if some have moved on since they were counted, and so may be in no list.
 */
export async function readRows(filter, shown, limits, signal) {
  let settled = true;
  const seen = new Set();
  const readGroup = async ([title, bands]) => {
    let room = limits[title] ?? FIRST_ROWS;
    const lists = await Promise.all(bands.map(async (causes) => {
      const most = Math.min(among(shown, causes), room);
      room -= most;
      const sessions = await sessionsOf(filter, causes, most, signal);
      settled &&= sessions.length === most;
      return sessions;
    }));
    return [title, lists.flat().filter(({ id }) => !seen.has(id) && seen.add(id))];
  };
  const rows = Object.fromEntries(await Promise.all(Object.entries(GROUPS).map(readGroup)));
  return { rows, settled };
}
