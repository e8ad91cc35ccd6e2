// The board: what needs attention first, and why.

import { api, may } from "./api.js";
import { batchHead } from "./batches.js";
import { button, empty, h, redraw, setTitle } from "./dom.js";
import { byUrgency, Fleet } from "./fleet.js";
import { submitGoal } from "./goals.js";
import { group } from "./group.js";
import { doubt, link, poll } from "./link.js";
import { keepPlace } from "./place.js";
import { matcher } from "./search.js";
import { hasResult, IN_FLIGHT, NEEDS_ATTENTION, STATUSES } from "./standing.js";
import { costOf, count, plural, short, totalTokens } from "./text.js";

const REFRESH_MS = 1500;

/** A session is in the first group that takes it. */
const GROUPS = [
  ["Needs attention", ({ status }) => NEEDS_ATTENTION.includes(status)],
  ["In flight", ({ status }) => status === "running" || status === "waiting"],
  ["Ready to take", ({ status, session }) => status === "achieved" && !session.parent && hasResult(session)],
  ["Queued", ({ status }) => status === "queued"],
  ["At rest", () => true],
];

// The list outlives the page, so that coming back to the board is instant.
let fleet = new Fleet();
api.addEventListener("signedout", () => (fleet = new Fleet()));

/** The board of the whole fleet or, given its ID, of one batch. */
export function boardPage(params, signal, batch) {
  const filter = { q: params.get("q") ?? "", status: params.get("status") ?? "", cause: params.get("cause") ?? "" };
  const [page, tiles, causes, notice] = [h("div.page.board"), h("div.tiles"), h("div.causes"), h("div")];
  const headline = batch ? batchHead(batch, signal) : h("div.headline");
  const place = keepPlace(page);
  const groups = GROUPS.map(([title]) => group(title, place.limits));
  const search = h("input.search", {
    type: "search", value: filter.q, "aria-label": "Search sessions", "aria-keyshortcuts": "/",
    placeholder: "Search text, an ID or label=value", oninput: () => narrow({ q: search.value }),
  });

  function narrow(change) {
    Object.assign(filter, change);
    const path = location.hash.split("?")[0] || "#/";
    history.replaceState(history.state, "", `${path}?${new URLSearchParams(Object.entries(filter).filter(([, value]) => value))}`);
    draw();
  }

  function draw() {
    if (signal.aborted) return;
    const all = [...fleet.items.values()].filter(({ session }) => !batch || session.batch === batch);
    const found = all.filter(matcher(filter.q, all));
    const ofStatus = found.filter((item) => !filter.status || item.status === filter.status);
    const shown = ofStatus.filter((item) => !filter.cause || item.cause === filter.cause);
    if (!batch) drawHeadline(headline, all, shown);
    drawTiles(tiles, found, filter, narrow);
    drawCauses(causes, ofStatus, filter, narrow);
    const grouped = Map.groupBy(shown, (item) => GROUPS.find(([, takes]) => takes(item))[0]);
    for (const each of groups) each.draw(grouped.get(each.title) ?? []);
    redraw(notice, [shown.length > 0, all.length > 0, fleet.complete], () => shown.length === 0 && nothingShown(all, () => {
      search.value = "";
      narrow({ q: "", status: "", cause: "" });
    }));
    place.restore();
  }

  page.append(headline, tiles, h("div.filters", search, causes), ...groups.map((each) => each.element), notice);
  queueMicrotask(draw); // by then the page is in the document
  link.addEventListener("change", draw, { signal });
  poll(() => fleet.refresh(signal, draw), REFRESH_MS, signal);
  return page;
}

function nothingShown(all, clear) {
  if (!fleet.complete) return empty("Loading sessions…");
  if (all.length > 0) return empty("No session matches", button("Clear the filters", clear));
  return empty("No goals yet", h("p", "Say what you want and how to check it. The node works until the check passes or a limit pauses it."),
    may("submit") && button("Submit a goal", submitGoal, "primary"));
}

/** The title speaks of all the sessions, so that no filter hides an alarm. The total is that of those shown. */
function drawHeadline(element, all, shown) {
  const among = (statuses) => all.filter((item) => statuses.includes(item.status)).length;
  const urgent = among(NEEDS_ATTENTION);
  const stalled = all.filter(({ session }) => session.waiting?.for === "provider").length;
  const alarms = [
    doubt(),
    stalled > 0 && `Model calls are failing for ${plural(stalled, "session")}`,
    urgent > 0 && `${plural(urgent, "session")} need${urgent === 1 ? "s" : ""} attention`,
  ].filter(Boolean);
  const title = alarms[0] ?? (fleet.complete ? "Nothing needs attention" : "Fleet");
  const rest = [...alarms.slice(1), `${count(among(IN_FLIGHT))} in flight, ${count(all.length)} in all${fleet.complete ? "" : " so far"}`].join(". ");
  // As in the node's own totals, each model call counts once: for the session that made it.
  const sum = (of) => shown.reduce((total, { session }) => total + of(session.own_usage), 0);
  const cost = costOf({ cost_usd: sum((usage) => usage.cost_usd), cost_unknown: shown.some(({ session }) => session.own_usage.cost_unknown) });
  const scope = `${short(sum(totalTokens))} tokens in ${shown.length < all.length ? `the ${count(shown.length)} shown` : "all sessions"}${fleet.complete ? "" : " so far"}`;
  setTitle(alarms.length > 0 ? `(${urgent || "!"}) Fleet` : "Fleet");
  redraw(element, [title, rest, cost, scope], () => [
    h("div", h(doubt() || stalled ? "h1.problem" : "h1", title), h("p", rest)),
    h("div.total", h("strong", cost), h("p", scope)),
  ]);
}

function tally(items, key) {
  return [...Map.groupBy(items, (item) => item[key])].map(([value, same]) => ({ value, size: same.length, status: same[0].status }));
}

function drawTiles(element, items, filter, narrow) {
  const sizes = Object.fromEntries(tally(items, "status").map(({ value, size }) => [value, size]));
  const statuses = Object.keys(STATUSES);
  redraw(element, [statuses.map((status) => sizes[status]), filter.status], () => [
    statuses.map((status) => h(`button.tile.${status}`, {
      "data-name": status, "data-none": !sizes[status], "aria-pressed": String(filter.status === status),
      onclick: () => narrow({ status: filter.status === status ? "" : status, cause: "" }),
    }, h("span", STATUSES[status]), h("strong", count(sizes[status] ?? 0)))),
    h("div.shares", statuses.map((status) => sizes[status] && h(`i.${status}`, { "--size": sizes[status] }))),
  ]);
}

function drawCauses(element, items, filter, narrow) {
  const causes = tally(items.filter((item) => NEEDS_ATTENTION.includes(item.status) || item.session.waiting), "cause");
  if (filter.cause && !causes.some(({ value }) => value === filter.cause)) causes.push({ value: filter.cause, size: 0, status: "idle" });
  causes.sort((a, b) => byUrgency(a, b) || b.size - a.size);
  redraw(element, [causes, filter.cause], () => causes.map(({ value, size, status }) => h(`button.chip.${status}`, {
    "data-name": value, "aria-pressed": String(filter.cause === value),
    onclick: () => narrow({ cause: filter.cause === value ? "" : value }),
  }, value, h("b", count(size)))));
}
