// Where a session stands, and why.

import { h } from "./dom.js";
import { clip, moment, plural } from "./text.js";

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
export const IN_FLIGHT = ["waiting", "running", "queued"];
export const AT_REST = ["achieved", "idle"];

export const PAUSES = {
  budget: "Limit reached",
  no_progress: "No progress",
  blocked: "Blocked",
  evaluator_failure: "No verdict",
  provider_error: "Provider error",
  aborted: "Stopped by operator",
  crash_loop: "Crash loop",
  tests_changed: "Tests were changed",
  damaged: "Damaged",
  disk_full: "Disk full",
};

const WAITS = {
  provider: "Provider trouble",
  children: "Waiting for sub-goals",
  job: "Waiting for a job",
  signal: "Waiting for a signal",
  time: "Sleeping",
  workspace: "Waiting for its workspace",
  push: "Waiting to push",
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

/** The node's status for a session, or "stranded" for unfinished work whose only node is down. */
export const statusOf = ({ status, stranded }) => (stranded && !AT_REST.includes(status) ? "stranded" : status);

export const unfinished = ({ goal }) => Boolean(goal && !goal.achieved);

/** Whether there is anything to take from a session. */
export const hasResult = ({ changes, result }) => changes?.files > 0 || Boolean(result?.branch) || result?.json !== undefined;

/** A cause that many sessions may share, and this one's detail. */
export function why(session) {
  const { goal, waiting } = session;
  switch (statusOf(session)) {
    case "approval":
      return { cause: "Needs approval", detail: `Rule: ${session.approval.rule}${until("expires", session.approval.expires_at)}` };
    case "stranded":
      return { cause: "Node is down", detail: `Its files are on ${session.pin}. Nothing can be done until that node is back.` };
    case "paused":
      if (!goal?.paused) return { cause: PAUSES.damaged, detail: session.damage };
      return { cause: PAUSES[goal.pause_reason] ?? goal.pause_reason, detail: `${goal.check_fails ? "The check fails. " : ""}${goal.pause_detail ?? ""}` };
    case "failed":
      return { cause: "Turn failed", detail: session.last_turn.error };
    case "waiting":
    case "queued":
      return { cause: WAITS[waiting.for] ?? "Waiting", detail: `${waiting.detail ?? ""}${until("until", waiting.until)}`.replace(/^ · /, "") };
    case "achieved":
      return { cause: goal.checked ? "Check passed" : goal.check ? "Not proven by its check" : "Judged, with no check", detail: goal.evidence || goal.last_reason };
    case "running":
      if (session.activity in ACTIVITIES) return ACTIVITIES[session.activity];
      return goal?.active
        ? { cause: `Turn ${goal.turns + 1}, ${plural(goal.steps, "model call")}`, detail: goal.last_reason }
        : { cause: "Answering a prompt" };
    default:
      return { cause: "Nothing to do" };
  }
}

const until = (word, time) => (time ? ` · ${word} ${moment(time)}` : "");

export const titleOf = (session) => (session.goal ? clip(session.goal.condition, 300) : "Session without a goal");

export const pageOf = (sessionID) => `#/session/${sessionID}`;
export const reviewOf = (sessionID) => `${pageOf(sessionID)}/review`;
export const batchPageOf = (batchID) => `#/batch/${encodeURIComponent(batchID)}`;

/** Names the session at the top of a dialog. */
export const subject = (session) => h("p.subject", titleOf(session));

export const labelsOf = (session) => Object.entries(session.labels ?? {}).map(([name, value]) => `${name}=${value}`);

/** Where a session's commands run. */
export function placeOf({ workdir, pin, repo }) {
  if (workdir) return pin ? `${workdir} on ${pin}` : workdir;
  return repo ? `A clone of ${repo}` : "A workspace of its own";
}
