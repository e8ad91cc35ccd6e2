// One session on the board.

import { gist } from "./call.js";
import { nextSteps } from "./commands.js";
import { lineCounts } from "./diff.js";
import { h, meter, redraw } from "./dom.js";
import { batchPageOf, labelsOf, pageOf, STATUSES, statusOf, titleOf, unproven, why } from "./standing.js";
import { ago, clip, costOf, dollars, moment, plural, short, shortID, showControls, totalTokens } from "./text.js";

const MAX_LABELS = 3;

export const badge = (status) => h(`span.badge.${status}`, STATUSES[status]);

/** Draws a session into its row, unless the row shows that already. ofBatch says that the page is that of its batch. */
export function drawRow(row, session, ofBatch) {
  const [status, { cause, detail }, age] = [statusOf(session), why(session), ago(session.updated_at)];
  row.className = `row ${status}`;
  // Why a session is queued, and whether it is stranded, change without an event.
  return redraw(row, [session.seq, cause, detail, session.stranded, age], () => [
    badge(status),
    h("div.what",
      h("a.title", { href: pageOf(session.id) }, titleOf(session)),
      h("p.meta", h("code", shortID(session.id)), changesOf(session), session.parent && h("span", "sub-goal"),
        session.batch && !ofBatch && h("a", { href: batchPageOf(session.batch) }, session.batch), session.goal_id && h("span", session.goal_id),
        labelsOf(session).slice(0, MAX_LABELS).map((label) => h("span", label)))),
    h(unproven(session) ? "div.why.unproven" : "div.why", h("strong", cause), status === "approval" ? gist(session.approval.tool, session.approval.arguments) : detailOf(detail)),
    spend(session),
    h("time", { title: moment(session.updated_at) }, age),
    h("div.actions", nextSteps(session)),
  ]);
}

function detailOf(detail = "") {
  const text = showControls(clip(detail, 400));
  return h("p", { title: text }, text);
}

function changesOf({ changes, result, state }) {
  if (!changes || state !== "idle") return null;
  return h("span.changed", changes.files ? [plural(changes.files, "file"), " ", lineCounts(changes)] : "no changes", result?.branch && ", pushed");
}

function spend({ goal, usage }) {
  if (goal?.max_cost_usd) {
    return h("div.cost", h("span", dollars(goal.cost_usd), h("small", ` / ${dollars(goal.max_cost_usd)}`)), meter("Cost", goal.cost_usd, goal.max_cost_usd));
  }
  return h("div.cost", usage.cost_usd > 0 ? costOf(usage) : totalTokens(usage) > 0 && `${short(totalTokens(usage))} tokens`);
}
