// One list of the board. Only its first rows are in the document.

import { may } from "./api.js";
import { toastFailure } from "./dialog.js";
import { arrange, button, h, redraw } from "./dom.js";
import { among, causesOf, GROUPS, sessionsOf } from "./fleet.js";
import { resumeAll } from "./resume.js";
import { drawRow } from "./row.js";
import { count } from "./text.js";

const MORE_ROWS = 100;

const resumable = (session) => session.goal?.paused && !session.stranded && may("resumeGoal", session);

/** ask is called with how many rows the reader wants. */
export function group(title, ask) {
  const [header, list, footer] = [h("header"), h("ul.rows"), h("footer")];
  const element = h("section.group", { "aria-label": title, hidden: true }, header, list, footer);
  const causes = GROUPS[title].flat();
  const pauses = causesOf("paused").filter((cause) => causes.includes(cause));
  let rows = new Map();

  function draw({ filter, shown, rows: { [title]: sessions } }) {
    rows = new Map(sessions.map((session) => [session.id, drawRow(rows.get(session.id) ?? h("li"), session, filter.batch)]));
    arrange(list, [...rows.values()]);
    element.hidden = rows.size === 0;
    const size = among(shown, causes);
    // A token that may resume only its own goals is offered this when it can see one of them.
    const paused = may("resumeGoal", {}) || sessions.some(resumable) ? among(shown, pauses) : 0;
    const resume = () => sessionsOf(filter, pauses, Infinity).then((all) => resumeAll(all.filter(resumable)), toastFailure);
    redraw(header, [size, paused, filter], () => [h("h2", title, h("span", count(size))), paused > 1 && button(`Resume ${count(paused)} paused…`, resume, "quiet")]);
    const hidden = size - rows.size;
    redraw(footer, hidden, () => hidden > 0 && h("button.quiet", { "data-name": "more", onclick: () => ask(rows.size + MORE_ROWS) }, `Show more (${count(hidden)} left)`));
  }
  return { element, draw };
}
