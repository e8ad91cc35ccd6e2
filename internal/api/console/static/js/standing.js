// Where a session stands, and why.

import { clip, moment, plural } from "./text.js";

/** Every status with its name, from the most urgent. */
export const STATUSES = {
  approval: "Approval",
  stranded: "Stranded",
  paused: "Paused",
  failed: "Failed",
  waiting: "Waiting",
  running: "Running",
  achieved: "Achieved",
  idle: "Idle",
};

export const NEEDS_ATTENTION = ["approval", "stranded", "paused", "failed"];
export const IN_FLIGHT = ["waiting", "running"];
export const AT_REST = ["achieved", "idle"];

export const PAUSES = {
  budget: "Limit reached",
  no_progress: "No progress",
  blocked: "Blocked",
  evaluator_failure: "No verdict",
  provider_error: "Provider error",
  aborted: "Stopped by operator",
  crash_loop: "Crash loop",
};

const WAITS = {
  provider: "Provider trouble",
  children: "Waiting for sub-goals",
  job: "Waiting for a job",
  signal: "Waiting for a signal",
  time: "Sleeping",
};

/** The API's classes, and one more for work whose only node is down. */
export function statusOf({ approval, stranded, waiting, state, goal, last_turn }) {
  if (approval) return "approval";
  if (stranded && state !== "idle") return "stranded";
  if (waiting) return "waiting";
  if (state !== "idle") return "running";
  if (goal?.paused) return "paused";
  if (goal?.achieved) return "achieved";
  return last_turn?.outcome === "error" ? "failed" : "idle";
}

/** A cause that many sessions may share, and this one's detail. */
export function why(session) {
  const { goal, waiting } = session;
  switch (statusOf(session)) {
    case "approval":
      return { cause: "Needs approval", detail: `Rule: ${session.approval.rule}${until("expires", session.approval.expires_at)}` };
    case "stranded":
      return { cause: "Node is down", detail: `Its files are on ${session.pin}. Start that node, and the work resumes.` };
    case "paused":
      return { cause: PAUSES[goal.pause_reason] ?? goal.pause_reason, detail: goal.pause_detail };
    case "failed":
      return { cause: "Turn failed", detail: session.last_turn.error };
    case "waiting":
      return { cause: WAITS[waiting.for] ?? "Waiting", detail: `${waiting.detail ?? ""}${until("until", waiting.until)}`.replace(/^ · /, "") };
    case "achieved":
      return { cause: goal.checked ? "Check passed" : "Judged, with no check", detail: goal.last_reason };
    case "running":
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
