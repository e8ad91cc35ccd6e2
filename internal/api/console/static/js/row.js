// One session on the board.

import { gist } from "./call.js";
import { nextSteps } from "./commands.js";
import { h, meter, redraw } from "./dom.js";
import { pageOf, STATUSES, titleOf } from "./standing.js";
import { ago, clip, dollars, moment, short, shortID, totalTokens } from "./text.js";

const MAX_LABELS = 3;

export const badge = (status) => h(`span.badge.${status}`, STATUSES[status]);

/** Draws an item of the fleet into its row, unless the row shows that already. */
export function drawRow(row, { session, status, cause, detail, labels }) {
  const age = ago(session.updated_at);
  row.className = `row ${status}`;
  return redraw(row, [session.seq, status, age], () => [
    badge(status),
    h("div.what",
      h("a.title", { href: pageOf(session.id) }, titleOf(session)),
      h("p.meta", h("code", shortID(session.id)), session.parent && h("span", "sub-goal"), labels.slice(0, MAX_LABELS).map((label) => h("span", label)))),
    h("div.why", h("strong", cause), session.approval ? gist(session.approval.tool, session.approval.arguments) : h("p", clip(detail ?? "", 400))),
    spend(session),
    h("time", { title: moment(session.updated_at) }, age),
    h("div.actions", nextSteps(session)),
  ]);
}

function spend({ goal, usage }) {
  if (goal?.max_cost_usd) {
    return h("div.cost", h("span", dollars(goal.cost_usd), h("small", ` / ${dollars(goal.max_cost_usd)}`)), meter("Cost", goal.cost_usd, goal.max_cost_usd));
  }
  return h("div.cost", usage.cost_usd > 0 ? dollars(usage.cost_usd) : `${short(totalTokens(usage))} tokens`);
}
