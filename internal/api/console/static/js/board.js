// The fleet board: what needs attention first, and why.

import { api } from "./api.js";
import { resumeAll, submitGoal } from "./commands.js";
import { arrange, button, empty, h, redraw, setTitle } from "./dom.js";
import { byUrgency, Fleet } from "./fleet.js";
import { poll } from "./link.js";
import { drawRow } from "./row.js";
import { AT_REST, IN_FLIGHT, NEEDS_ATTENTION, STATUSES } from "./standing.js";
import { costOf, count, plural, short, totalTokens } from "./text.js";

const REFRESH_MS = 1500;
const FIRST_ROWS = 25;
const MORE_ROWS = 100;

// The list outlives the page, so that coming back to the board is instant.
let fleet = new Fleet();
api.addEventListener("signedout", () => (fleet = new Fleet()));

export function boardPage(params, signal) {
  const filter = { q: params.get("q") ?? "", status: params.get("status") ?? "", cause: params.get("cause") ?? "" };
  const [headline, tiles, causes, notice] = [h("div.headline"), h("div.tiles"), h("div.causes"), h("div")];
  const groups = [group("Needs attention", NEEDS_ATTENTION), group("In flight", IN_FLIGHT), group("At rest", AT_REST)];
  const search = h("input.search", {
    type: "search", value: filter.q, "aria-label": "Search sessions", "aria-keyshortcuts": "/",
    placeholder: "Search goals, reasons, labels, IDs", oninput: () => narrow({ q: search.value }),
  });

  function narrow(change) {
    Object.assign(filter, change);
    history.replaceState(null, "", `#/?${new URLSearchParams(Object.entries(filter).filter(([, value]) => value))}`);
    draw();
  }

  function draw() {
    if (signal.aborted) return;
    const found = fleet.search(filter.q);
    const ofStatus = found.filter((item) => !filter.status || item.status === filter.status);
    const shown = ofStatus.filter((item) => !filter.cause || item.cause === filter.cause);
    drawHeadline(headline, [...fleet.items.values()]);
    drawTiles(tiles, found, filter, narrow);
    drawCauses(causes, ofStatus, filter, narrow);
    for (const each of groups) each.draw(shown);
    redraw(notice, [shown.length > 0, fleet.items.size > 0, fleet.complete], () => shown.length === 0 && nothingShown(() => {
      search.value = "";
      narrow({ q: "", status: "", cause: "" });
    }));
  }

  draw();
  poll(() => fleet.refresh(signal, draw), REFRESH_MS, signal);
  return h("div.page.board", headline, tiles, h("div.filters", search, causes), groups.map((each) => each.element), notice);
}

function nothingShown(clear) {
  if (!fleet.complete) return empty("Loading sessions…");
  if (fleet.items.size > 0) return empty("No session matches", button("Clear the filters", clear));
  return empty("No goals yet", h("p", "Say what you want and how to check it. The node works until the check passes or a limit pauses it."),
    button("Submit a goal", submitGoal, "primary"));
}

function drawHeadline(element, items) {
  const among = (statuses) => items.filter((item) => statuses.includes(item.status)).length;
  // A sub-goal's spend joins its parent's when it ends.
  const payers = items.filter(({ session }) => !session.parent || session.state !== "idle");
  const sum = (of) => payers.reduce((total, item) => total + of(item.session.usage), 0);
  const urgent = among(NEEDS_ATTENTION);
  const calm = fleet.complete ? "Nothing needs attention" : "Fleet";
  const title = urgent ? `${plural(urgent, "session")} need${urgent === 1 ? "s" : ""} attention` : calm;
  const rest = `${count(among(IN_FLIGHT))} in flight, ${count(items.length)} in all${fleet.complete ? "" : " so far"}`;
  const total = { cost_usd: sum((usage) => usage.cost_usd), cost_unknown: payers.some(({ session }) => session.usage.cost_unknown) };
  const [cost, tokens] = [costOf(total), short(sum(totalTokens))];
  setTitle(urgent ? `(${urgent}) Fleet` : "Fleet");
  redraw(element, [title, rest, cost, tokens], () => [
    h("div", h("h1", title), h("p", rest)),
    h("div.total", h("strong", cost), h("p", `for ${tokens} tokens`)),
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
  const causes = tally(items.filter((item) => NEEDS_ATTENTION.includes(item.status) || item.status === "waiting"), "cause");
  if (filter.cause && !causes.some(({ value }) => value === filter.cause)) causes.push({ value: filter.cause, size: 0, status: "idle" });
  causes.sort((a, b) => byUrgency(a, b) || b.size - a.size);
  redraw(element, [causes, filter.cause], () => causes.map(({ value, size, status }) => h(`button.chip.${status}`, {
    "data-name": value, "aria-pressed": String(filter.cause === value),
    onclick: () => narrow({ cause: filter.cause === value ? "" : value }),
  }, value, h("b", count(size)))));
}

/** A list of the sessions with some statuses. Only its first rows are in the document. */
function group(title, statuses) {
  const [header, list, footer] = [h("header"), h("ul.rows"), h("footer")];
  const element = h("section.group", { "aria-label": title }, header, list, footer);
  let rows = new Map();
  let limit = FIRST_ROWS;
  let items = [];
  const paused = () => items.filter((item) => item.status === "paused").map((item) => item.session);

  function draw(all) {
    items = all.filter((item) => statuses.includes(item.status)).sort(byUrgency);
    rows = new Map(items.slice(0, limit).map((item) => [item.session.id, drawRow(rows.get(item.session.id) ?? h("li"), item)]));
    arrange(list, [...rows.values()]);
    element.hidden = items.length === 0;
    const [resumable, hidden] = [paused().length, items.length - rows.size];
    redraw(header, [items.length, resumable], () => [
      h("h2", title, h("span", count(items.length))),
      resumable > 1 && button(`Resume ${count(resumable)} paused…`, () => resumeAll(paused()), "quiet"),
    ]);
    redraw(footer, hidden, () => hidden > 0 && h("button.quiet", { "data-name": "more", onclick: showMore }, `Show more (${count(hidden)} left)`));
  }

  function showMore() {
    limit += MORE_ROWS;
    draw(items);
  }
  return { element, draw };
}
