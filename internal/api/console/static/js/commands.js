// What an operator can do to a session, and which of that is on offer.

import { may, post, remove } from "./api.js";
import { approve, deny } from "./approval.js";
import { ask, field, toast, toastFailure } from "./dialog.js";
import { button, h } from "./dom.js";
import { changeModel, editGoal, fork } from "./goals.js";
import { resume } from "./resume.js";
import { hasResult, reviewOf, statusOf, subject, unfinished } from "./standing.js";

export async function steer(session, text, delivery, key) {
  const { held } = await post(`/session/${session.id}/prompt_async`, { parts: [{ type: "text", text }], delivery }, key);
  return held ? { warning: `The message waits until this is raised: ${held}` } : "Message sent.";
}

function prompt(session) {
  ask({
    title: "Prompt the session",
    verb: "Send",
    content: [subject(session), field("text", "Message", { rows: 4, required: true })],
    send: ({ text }, key) => steer(session, text, "steer", key),
  });
}

function signal(session) {
  const awaited = session.waiting?.for === "signal" && session.waiting.detail;
  ask({
    title: "Send a signal",
    verb: "Send",
    content: [subject(session), field("name", "Name", { required: true, value: awaited }), field("text", "Text for the model", { placeholder: "Optional" })],
    async send(values, key) {
      const { awaits } = await post(`/session/${session.id}/signal`, values, key);
      if (awaits) return { warning: `Nothing matched "${values.name}". The session still waits for "${awaits}".` };
      return awaited ? "Signal sent." : "The signal is kept until the session waits for it.";
    },
  });
}

/** Asks before a command that loses something. */
function confirm(session, verb, what, consequence, send) {
  ask({ title: `${verb} ${what}?`, verb, kind: "danger", content: [subject(session), h("p.note", consequence)], send: (_, key) => send(key) });
}

const abort = (session) => confirm(session, "Abort", "the work",
  "The model call, the running tool, background jobs and sub-goals stop at once. A goal is paused, and can be resumed.",
  (key) => post(`/session/${session.id}/abort`, undefined, key).then(() => "Aborted."));

const clearGoal = (session) => confirm(session, "Clear", "the goal",
  "The work on it stops, and its limits end. The session keeps its history and its files.",
  (key) => remove(`/session/${session.id}/goal`, key).then(() => "Goal cleared."));

const deleteSession = (session) => confirm(session, "Delete", "the session",
  `Its history and its sub-goals are removed for good, ${session.workdir ? "and its changes to the folder can no longer be reverted" : "with the files of its workspace"}.`,
  async (key) => {
    await remove(`/session/${session.id}`, key);
    location.hash = "#/";
    return "Session deleted.";
  });

function pause(session) {
  post(`/session/${session.id}/goal/pause`).then(() => toast("The goal pauses once its running tool has finished."), toastFailure);
}

/** Makes buttons for a session. There is none for what the token may not do, or while the session's only node is down. */
export const offerFor = (session) => (operation, label, command, kind) =>
  may(operation, session) && !session.stranded && button(label, () => command(session), kind);

/** The buttons that move a session on from where it stands. */
export function nextSteps(session) {
  const offer = offerFor(session);
  const review = hasResult(session) && h("a.button", { href: reviewOf(session.id) }, "Review");
  switch (statusOf(session)) {
    case "approval":
      return [offer("decide", "Deny", deny), offer("decide", "Approve", approve, "primary")];
    case "paused":
      return [review, session.goal?.paused && offer("resumeGoal", session.goal.pause_reason === "budget" ? "Raise limit" : "Resume", resume)];
    case "failed":
      return [review, offer("prompt", "Prompt", prompt)];
    case "waiting":
      return [session.waiting.for === "signal" && offer("signal", "Signal", signal)];
    default:
      return [session.state === "idle" && review];
  }
}

/** The buttons of a session's own page. */
export function allCommands(session) {
  const offer = offerFor(session);
  return [
    session.state === "goal-running" && session.activity !== "pausing" && offer("pauseGoal", "Pause", pause),
    session.state !== "idle" && [offer("abort", "Abort", abort), offer("signal", "Signal", signal)],
    offer("setGoal", unfinished(session) ? "Edit goal" : "Set goal", editGoal),
    offer("fork", "Fork", fork),
    offer("setModel", "Change model", changeModel, "quiet"),
    session.goal && offer("clearGoal", "Clear goal", clearGoal, "quiet"),
    // A stranded session can still be deleted, as its node may never come back.
    may("deleteSession", session) && button("Delete", () => deleteSession(session), "quiet"),
  ];
}
