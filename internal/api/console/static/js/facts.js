// What stands beside a session's transcript: its spend, its family and its details.

import { factList, h, panel } from "./dom.js";
import { GOAL_FIELDS } from "./fields.js";
import { LIMIT_NAMES, spendAgainstLimits } from "./limits.js";
import { passage } from "./message.js";
import { sessionLink } from "./notes.js";
import { badge } from "./row.js";
import { batchPageOf, statusOf, titleOf } from "./standing.js";
import { costOf, count, moment, short, totalTokens } from "./text.js";

export function factsOf(session, children) {
  const { goal } = session;
  return [
    goal && panel("Spend against limits", spendAgainstLimits(session)),
    children.length > 0 && panel("Sub-goals",
      h("ul.children", children.map((child) => h("li", badge(statusOf(child)), sessionLink(child.id, titleOf(child)))))),
    panel("Details", factList(details(session))),
  ];
}

/** A row for each field that the goal gives, other than its condition and its limits. */
function termsOf(goal) {
  return GOAL_FIELDS.filter(({ name }) => name in goal && !LIMIT_NAMES.includes(name))
    .map(({ name, label, kind }) => [label, passage("code", kind === "text" ? goal[name] : JSON.stringify(goal[name]))]);
}

function details(session) {
  const { goal, usage } = session;
  const sent = totalTokens(usage) - usage.output_tokens;
  const cached = sent ? `, ${Math.round((100 * usage.cache_read_tokens) / sent)}% cached` : "";
  return [
    ["Goal", goal && (goal.condition.length > 120 || session.parent) && passage("p.prose", goal.condition)],
    ...termsOf(goal ?? {}),
    ["Deadline", goal?.deadline && moment(goal.deadline)],
    ["Batch", session.batch && h("a", { href: batchPageOf(session.batch) }, session.batch)],
    ["Submitted by", session.submitter],
    ["Parent", session.parent && sessionLink(session.parent)],
    ["Forked from", session.forked_from && sessionLink(session.forked_from)],
    ["Usage", `${short(sent)} in${cached}, ${short(usage.output_tokens)} out${usage.cost_usd || usage.cost_unknown ? `, ${costOf(usage).toLowerCase()}` : ""}`],
    ["Repository", session.repo],
    ["Folder", session.workdir],
    ["Node", session.node || session.pin],
    ["Created", moment(session.created_at)],
    ["Events", count(session.seq)],
  ];
}
