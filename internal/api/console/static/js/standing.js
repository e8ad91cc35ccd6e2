// Where a session stands, and why.

import { h } from "./dom.js";
import { NODE_CAUSES } from "./fields.js";
import { capital, clip, moment, plural } from "./text.js";

/** Every status with its name, from the most urgent. */
export const STATUSES = {
  approval: "Approval",
  stranded: "Stranded",
  paused: "Paused",
  failed: "Failed",
  waiting: "Waiting",
  running: "Running",
  queued: "Queued",
  achieved: "Achieved",
  idle: "Idle",
};

export const NEEDS_ATTENTION = ["approval", "stranded", "paused", "failed"];

/** Each of the node's causes with its status and its title. The one that any status can have is a status of its own here. */
export const CAUSES = Object.fromEntries(NODE_CAUSES.map(({ cause, status, title }) => [cause, { status: status || "stranded", title }]));

const QUEUED_FOR = {
  room: "Queued for room",
  batch: "Queued by its batch",
  budget: "Queued for budget",
  workdir: "Queued for its folder",
  goal: "Queued after a goal",
};

const ACTIVITIES = {
  pausing: { cause: "Pausing", detail: "The goal pauses once its running tool has finished." },
  checking: { cause: "Running the check" },
  judging: { cause: "Waiting for the verdict" },
};

export const statusOf = ({ cause, status }) => CAUSES[cause]?.status ?? status;

export const unfinished = ({ goal }) => Boolean(goal && !goal.achieved);

/** Whether a goal was achieved on a model's word, although it has a check. */
export const unproven = ({ goal }) => Boolean(goal?.achieved && goal.check && !goal.checked);

/** Whether there is anything to take from a session. */
export const hasResult = ({ changes, result }) => changes?.files > 0 || Boolean(result?.branch) || result?.json !== undefined;

/** A cause that many sessions may share, and this one's detail. */
export function why(session) {
  const { goal, waiting } = session;
  const cause = waiting?.for in QUEUED_FOR && !session.stranded ? QUEUED_FOR[waiting.for] : CAUSES[session.cause]?.title ?? session.cause;
  switch (statusOf(session)) {
    case "approval":
      return { cause, detail: `Rule: ${session.approval.rule}${until("expires", session.approval.expires_at)}` };
    case "stranded":
      return { cause, detail: `Its files are on ${session.pin}. Nothing can be done until that node is back.` };
    case "paused":
      if (!goal?.paused) return { cause, detail: session.damage };
      return { cause, detail: `${goal.check_fails ? "The check fails. " : ""}${goal.pause_detail ?? ""}` };
    case "failed":
      return { cause, detail: session.last_turn.error };
    case "waiting":
    case "queued":
      return { cause, detail: `${waiting.detail ?? ""}${until("until", waiting.until)}`.replace(/^ · /, "") };
    case "achieved":
      return { cause: goal.checked ? "Check passed" : goal.check ? "Not proven by its check" : "Judged, with no check", detail: capital(goal.evidence || goal.last_reason) };
    case "running":
      if (session.activity in ACTIVITIES) return ACTIVITIES[session.activity];
      return goal?.active
        ? { cause: `Turn ${goal.turns + 1}, ${plural(goal.steps, "model call")}`, detail: goal.last_reason }
        : { cause: "Answering a prompt" };
    default:
      return { cause };
  }
}

const until = (word, time) => (time ? ` · ${word} ${moment(time)}` : "");

/** A sub-goal's condition goes on with its parent's task, which is no part of its title. */
export const titleOf = ({ goal, parent }) => (goal ? clip(parent ? goal.condition.split("\n\n")[0] : goal.condition, 300) : "Session without a goal");

export const pageOf = (sessionID) => `#/session/${sessionID}`;
export const reviewOf = (sessionID) => `${pageOf(sessionID)}/review`;
export const batchPageOf = (batchID) => `#/batch/${encodeURIComponent(batchID)}`;

/** Names the session at the top of a dialog. */
export const subject = (session) => h("p.subject", titleOf(session));

export const labelsOf = (session) => Object.entries(session.labels ?? {}).map(([name, value]) => `${name}=${value}`);

/** Where a session's commands run. */
export function placeOf({ workdir, pin, repo, ref }) {
  if (workdir) return [h("code", workdir), pin && ` on ${pin}`];
  return repo ? ["A clone of ", h("code", repo), ref && [" at ", h("code", ref)]] : "A workspace of its own";
}
