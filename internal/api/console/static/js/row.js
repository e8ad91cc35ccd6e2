// One session on the board.

import { gist } from "./call.js";
import { nextSteps } from "./commands.js";
import { lineCounts } from "./diff.js";
import { h, meter, redraw } from "./dom.js";
import { batchPageOf, labelsOf, pageOf, STATUSES, statusOf, titleOf, why } from "./standing.js";
import { ago, clip, dollars, moment, plural, short, shortID, totalTokens } from "./text.js";

const MAX_LABELS = 3;

export const badge = (status) => h(`span.badge.${status}`, STATUSES[status]);

/** Draws a session into its row, unless the row shows that already. */
export function drawRow(row, session) {
  const [status, { cause, detail }, age] = [statusOf(session), why(session), ago(session.updated_at)];
  row.className = `row ${status}`;
  // Why a session is queued, and whether it is stranded, change without an event.
  return redraw(row, [session.seq, cause, detail, session.stranded, age], () => [
    badge(status),
    h("div.what",
      h("a.title", { href: pageOf(session.id) }, titleOf(session)),
      h("p.meta", h("code", shortID(session.id)), changesOf(session), session.parent && h("span", "sub-goal"),
        session.batch && h("a", { href: batchPageOf(session.batch) }, session.batch), session.goal_id && h("span", session.goal_id),
        labelsOf(session).slice(0, MAX_LABELS).map((label) => h("span", label)))),
    h("div.why", h("strong", cause), session.approval ? gist(session.approval.tool, session.approval.arguments) : h("p", clip(detail ?? "", 400))),
    spend(session),
    h("time", { title: moment(session.updated_at) }, age),
    h("div.actions", nextSteps(session)),
  ]);
}

function changesOf({ changes, result, state }) {
  if (!changes || state !== "idle") return null;
  return h("span.changed", changes.files ? [plural(changes.files, "file"), " ", lineCounts(changes)] : "no changes", result?.branch && ", pushed");
}

function spend({ goal, usage }) {
  if (goal?.max_cost_usd) {
    return h("div.cost", h("span", dollars(goal.cost_usd), h("small", ` / ${dollars(goal.max_cost_usd)}`)), meter("Cost", goal.cost_usd, goal.max_cost_usd));
  }
  return h("div.cost", usage.cost_usd > 0 ? dollars(usage.cost_usd) : `${short(totalTokens(usage))} tokens`);
}
