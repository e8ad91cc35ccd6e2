// How each event that is not a message reads in the transcript.

import { gist } from "./call.js";
import { h } from "./dom.js";
import { LIMITS } from "./limits.js";
import { folded, passage } from "./message.js";
import { pageOf, PAUSES } from "./standing.js";
import { clip, clock, dollars, ending, moment, plural, short, shortID } from "./text.js";

export const sessionLink = (id, text = shortID(id)) => h("a", { href: pageOf(id) }, text);

const list = (...items) => items.flat().filter(Boolean).join(", ");

const limitsOf = (terms) => list(
  Object.entries(LIMITS).map(([name, { label, spell }]) => terms[name] && `${label.toLowerCase()} ${spell(terms[name])}`),
  terms.deadline && `deadline ${moment(terms.deadline)}`);

const output = (text) => text && folded("details.aside", ["Output", h("span", ending(text))], () => passage("pre.output", text));

const stall = (e) => ["waiting", `Model call failed, attempt ${e.attempt}`, `${e.error} · retry at ${clock(e.retry_at)}${e.next_model ? ` with ${e.next_model}` : ""}`];

const VERDICTS = { met: ["achieved", "Verdict: met"], not_met: ["paused", "Verdict: not met"], blocked: ["failed", "Verdict: blocked"] };

/** For each type of event: a status for its colour, a title, and a detail. */
const NOTES = {
  "session.created": (e) => ["idle", "Session created", list(e.model, e.repo ?? e.workdir)],
  "session.recovered": (e) => ["paused", "Recovered after an unclean stop", e.node && `on ${e.node.split("~")[0]}`],
  "session.forked": (e) => ["idle", "Forked", ["from ", sessionLink(e.from), e.model && `, now with ${e.model}`]],
  "stop.requested": (e) => ["idle", e.gentle ? "Pause requested" : "Abort requested"],
  "turn.stalled": stall,
  "turn.end": (e) => [e.outcome === "error" ? "failed" : "idle", e.outcome === "error" ? "Turn failed" : "Turn aborted", e.error],
  "compaction.requested": (e) => ["idle", "Compaction requested", `keeping ${plural(e.keep_turns, "turn")}`],
  "compaction.failed": (e) => ["failed", "Compaction failed", e.error],
  "context.overflowed": (e) => ["paused", "Context overflowed", e.error],
  "reasoning.dropped": (e) => ["idle", "Reasoning dropped", e.error],
  "goal.set": (e) => ["running", "Goal set", `at most: ${limitsOf(e)}`],
  "goal.updated": (e) => ["running", "Goal updated", `${e.condition} · at most: ${limitsOf(e)}`],
  "goal.checked": (e) => [e.passed ? "achieved" : "failed", e.passed ? "Check passed" : "Check failed", output(e.output)],
  "goal.eval": (e) => [...(VERDICTS[e.verdict] ?? ["idle", e.verdict]), e.model ? e.reason : "decided by the check"],
  "goal.eval_failed": (e) => ["failed", "The evaluator gave no verdict", e.error],
  "goal.stalled": stall,
  "goal.paused": (e) => ["paused", `Paused: ${(PAUSES[e.pause_reason] ?? e.pause_reason).toLowerCase()}`, e.detail],
  "goal.resumed": (e) => ["running", "Resumed", `at most: ${limitsOf(e)}`],
  "goal.achieved": ({ checked, spent }) => ["achieved", "Goal achieved",
    list(checked ? "checked" : "judged only", plural(spent.turns, "turn"), `${short(spent.tokens)} tokens`, spent.cost_usd > 0 && dollars(spent.cost_usd))],
  "goal.cleared": () => ["idle", "Goal cleared"],
  "wait.started": (e) => ["waiting", "Waiting",
    list(e.children && "for sub-goals", e.signal && `for the signal ${e.signal}`, e.job && `for the job ${e.job}`, e.until && `until ${moment(e.until)}`)],
  "signal.received": (e) => ["waiting", `Signal: ${e.name}`, e.text],
  "approval.requested": ({ approval }) => ["approval", "Approval requested", gist(approval.tool, approval.arguments)],
  "approval.decided": (e) => [e.decision === "approved" ? "achieved" : "failed", `Call ${e.decision}`, e.note],
  "children.planned": (e) => ["running", `${plural(e.children.length, "sub-goal")} started`,
    h("ul", e.children.map((child) => h("li", sessionLink(child.session_id, clip(child.goal.condition, 200)))))],
  "children.aborted": () => ["idle", "Sub-goals aborted"],
  "child.reported": (e) => [e.achieved ? "achieved" : "paused", e.achieved ? "Sub-goal achieved" : "Sub-goal stopped", [sessionLink(e.child), output(e.report)]],
};

/** An event from a later version is shown by its type. */
export const noteOf = (event) => NOTES[event.type]?.(event) ?? ["idle", event.type];
