// One list of the board. Only its first rows are in the document.

import { may } from "./api.js";
import { arrange, button, h, redraw } from "./dom.js";
import { byUrgency } from "./fleet.js";
import { resumeAll } from "./resume.js";
import { drawRow } from "./row.js";
import { count } from "./text.js";

const FIRST_ROWS = 25;
const MORE_ROWS = 100;

/** limits has, by title, how many rows the reader has asked for. */
export function group(title, limits) {
  const [header, list, footer] = [h("header"), h("ul.rows"), h("footer")];
  const element = h("section.group", { "aria-label": title }, header, list, footer);
  let rows = new Map();
  let items = [];
  const limit = () => limits[title] ?? FIRST_ROWS;
  const paused = () => items.filter(({ status, session }) => status === "paused" && session.goal?.paused && may("resumeGoal", session)).map((item) => item.session);

  function draw(all) {
    items = all.sort(byUrgency);
    rows = new Map(items.slice(0, limit()).map((item) => [item.session.id, drawRow(rows.get(item.session.id) ?? h("li"), item)]));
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
    limits[title] = limit() + MORE_ROWS;
    draw(items);
  }
  return { title, element, draw };
}
