// The board: what needs attention first, and why.

import { api, may } from "./api.js";
import { batchHead } from "./batches.js";
import { button, empty, h, redraw, setTitle } from "./dom.js";
import { among, causesOf, GROUPS, readPausedBatches, readRows, readTotals } from "./fleet.js";
import { submitGoal } from "./goals.js";
import { group } from "./group.js";
import { doubt, link, outdated, poll } from "./link.js";
import { keepPlace } from "./place.js";
import { CAUSES, NEEDS_ATTENTION, STATUSES } from "./standing.js";
import { costOf, count, plural, short } from "./text.js";

const REFRESH_MS = 1500;
const MAX_SEARCH = 250;
// Most answers to a new filter come sooner than this, and the old rows stay as they are until then.
const FADE_AFTER_MS = 250;

// The last view outlives its page, so that coming back to the board is instant.
let last;
api.addEventListener("signedout", () => (last = undefined));

/** The filter in an address. What this node does not know is left out. */
function filterOf(params, batch) {
  const known = (name, values) => (Object.hasOwn(values, params.get(name)) ? params.get(name) : "");
  const cause = known("cause", CAUSES);
  const status = known("status", STATUSES);
  return { batch, q: (params.get("q") ?? "").slice(0, MAX_SEARCH), cause, status: !cause || CAUSES[cause].status === status ? status : "" };
}

/** The board of the whole fleet or, given its ID, of one batch. */
export function boardPage(params, signal, batch) {
  let filter = filterOf(params, batch);
  let view = JSON.stringify(last?.filter) === JSON.stringify(filter) ? { ...last, filter } : undefined;
  let reading = new AbortController();
  let refreshSoon;
  const [page, tiles, causes, warning, notice] = [h("div.page.board"), h("div.tiles"), h("div.causes"), h("div.batch"), h("div")];
  const headline = batch ? batchHead(batch, signal) : h("div.headline");
  const place = keepPlace(page);
  const groups = Object.keys(GROUPS).map((title) => group(title, (rows) => {
    place.limits[title] = rows;
    readAnew();
  }));
  const search = h("input.search", {
    type: "search", value: filter.q, maxlength: MAX_SEARCH, "aria-label": "Search sessions", "aria-keyshortcuts": "/",
    placeholder: "Search text, an ID or label=value", oninput: () => narrow({ q: search.value }),
  });

  async function refresh() {
    const [asked, until] = [filter, AbortSignal.any([signal, reading.signal])];
    const totals = await readTotals(asked, until);
    const [{ rows, settled }, pausedBatches] = await Promise.all([
      readRows(asked, totals.shown, place.limits, until),
      batch ? [] : readPausedBatches(totals.all, until),
    ]);
    if (until.aborted) return;
    last = view = { filter: asked, ...totals, rows, pausedBatches };
    draw();
    if (!settled) refreshSoon();
  }

  /** Drops the answers that are on their way, since they are to another question. */
  function readAnew() {
    reading.abort();
    reading = new AbortController();
    refreshSoon = poll(refresh, REFRESH_MS, AbortSignal.any([signal, reading.signal]));
  }

  function narrow(change) {
    filter = { ...filter, ...change };
    const query = Object.entries(filter).filter(([name, value]) => value && name !== "batch");
    history.replaceState(history.state, "", `${location.hash.split("?")[0] || "#/"}?${new URLSearchParams(query)}`);
    readAnew();
    setTimeout((asked) => asked === filter && draw(), FADE_AFTER_MS, filter);
  }

  function clear() {
    search.value = "";
    narrow({ q: "", status: "", cause: "" });
  }

  function draw() {
    if (signal.aborted) return;
    page.ariaBusy = view?.filter === filter ? null : "true";
    page.classList.toggle("outdated", outdated());
    if (batch) redraw(warning, failingIn(view), () => failingIn(view) && h("p.callout.failed", h("strong", failingIn(view))));
    else drawHeadline(headline, view);
    redraw(notice, [view?.shown.sessions > 0, Boolean(view?.all.sessions), !view], () => !(view?.shown.sessions > 0) && nothingShown(view, batch, clear));
    tiles.hidden = !view;
    if (!view) return;
    drawTiles(tiles, view.found, filter, narrow);
    drawCauses(causes, view.found, filter, narrow);
    for (const each of groups) each.draw(view);
    place.restore();
  }

  page.append(headline, warning, tiles, h("div.filters", search, causes), ...groups.map((each) => each.element), notice);
  queueMicrotask(draw); // by then the page is in the document
  link.addEventListener("change", draw, { signal });
  readAnew();
  return page;
}

function nothingShown(view, batch, clear) {
  if (!view) return empty("Loading sessions…");
  if (view.all.sessions > 0) return empty("No session matches", button("Clear the filters", clear));
  return !batch && empty("No goals yet", h("p", "Say what you want and how to check it. The node works until the check passes or a limit pauses it."),
    may("submit") && button("Submit a goal", submitGoal, "primary"));
}

function failingIn(view) {
  const failing = view?.all.by_cause.provider;
  return failing > 0 && `Model calls are failing for ${plural(failing, "session")}`;
}

/** The title speaks of all the sessions, so that no filter hides an alarm. The total is that of those shown. */
function drawHeadline(element, view) {
  const { all = { by_cause: {} }, shown, pausedBatches = [] } = view ?? {};
  const [urgent, queued] = [NEEDS_ATTENTION.flatMap(causesOf), ["queued"]].map((causes) => among(all, causes));
  const alarms = [
    doubt(),
    failingIn(view),
    urgent > 0 && `${plural(urgent, "session")} need${urgent === 1 ? "s" : ""} attention`,
    pausedBatches.length > 0 && (pausedBatches.length === 1 ? `Batch ${pausedBatches[0]} is paused` : `${count(pausedBatches.length)} batches are paused`),
  ].filter(Boolean);
  const title = alarms[0] ?? (view ? "Nothing needs attention" : "Fleet");
  const sizes = view && `${count(among(all, GROUPS["In flight"].flat()))} in flight, ${queued ? `${count(queued)} queued, ` : ""}${count(all.sessions)} in all`;
  const rest = [...alarms.slice(1), sizes].filter(Boolean).join(". ");
  setTitle(alarms.length > 0 ? `(${urgent || "!"}) Fleet` : "Fleet");
  redraw(element, [title, rest, shown?.sessions, shown?.tokens, shown?.cost_usd], () => [
    h("div", h(doubt() || failingIn(view) ? "h1.problem" : "h1", title), h("p", rest)),
    view && h("div.total", h("strong", costOf(shown)),
      h("p", `${short(shown.tokens)} tokens in ${shown.sessions < all.sessions ? `the ${count(shown.sessions)} shown` : "all sessions"}`)),
  ]);
}

function drawTiles(element, found, filter, narrow) {
  const sizes = Object.keys(STATUSES).map((status) => [status, among(found, causesOf(status))]);
  redraw(element, [sizes, filter.status], () => [
    sizes.map(([status, size]) => h(`button.tile.${status}`, {
      "data-name": status, "data-none": !size, "aria-pressed": String(filter.status === status),
      onclick: () => narrow({ status: filter.status === status ? "" : status, cause: "" }),
    }, h("span", STATUSES[status]), h("strong", count(size)))),
    h("div.shares", sizes.map(([status, size]) => size > 0 && h(`i.${status}`, { "--size": size }))),
  ]);
}

/** A chip for each cause that says more than its status does. */
function drawCauses(element, found, filter, narrow) {
  const offered = (cause, { status }) => cause !== status && found.by_cause[cause] && (!filter.status || filter.status === status);
  const chips = Object.entries(CAUSES).filter(([cause, info]) => cause === filter.cause || offered(cause, info));
  redraw(element, [chips.map(([cause]) => [cause, found.by_cause[cause]]), filter.cause], () => chips.map(([cause, { status, title }]) => h(`button.chip.${status}`, {
    "data-name": cause, "aria-pressed": String(filter.cause === cause),
    onclick: () => narrow({ cause: filter.cause === cause ? "" : cause }),
  }, title, h("b", count(found.by_cause[cause] ?? 0)))));
}
