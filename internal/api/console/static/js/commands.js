// What an operator can do to a session.

import { post, request } from "./api.js";
import { wholeCall } from "./call.js";
import { ask, field, toast } from "./dialog.js";
import { button, h } from "./dom.js";
import { SUBMISSION_FIELDS } from "./fields.js";
import { LIMIT_NAMES, LIMITS, limitFields, raisedLimits } from "./limits.js";
import { pageOf, statusOf, titleOf } from "./standing.js";
import { plural } from "./text.js";

const RESUMED_AT_ONCE = 4;

const subject = (session) => h("p.subject", titleOf(session));

const modelField = (placeholder) => field("model", "Model", { placeholder });

const goalFields = (required) => [
  field("condition", "Goal", { rows: 3, required, placeholder: required ? "The importer accepts CRLF files." : "Empty goes on with the session's own goal" }),
  field("check", "Check", { class: "mono", hint: "A shell command that has to exit with status 0. Without one, the goal is only judged." }),
];

/** An input for each field of a submission, except those that the form has placed by hand. */
const otherFields = (...placed) => SUBMISSION_FIELDS.filter(({ name }) => !placed.includes(name))
  .map(({ name, label, hint, json }) => field(name, label, { hint, "data-json": json, placeholder: json && "JSON" }));

export function submitGoal() {
  ask({
    title: "New goal",
    verb: "Submit",
    content: [
      goalFields(true),
      h("div.fields",
        field("repo", "Repository", { placeholder: "Cloned into a workspace" }),
        field("workdir", "Or a folder on the node", { placeholder: "Worked in directly" }),
        modelField("The node's default"),
        otherFields("check", "repo", "workdir", "model", ...LIMIT_NAMES)),
      limitFields(),
      field("labels", "Labels", { placeholder: "team=billing batch=nightly" }),
    ],
    async send({ labels, ...goal }, key) {
      location.hash = pageOf((await post("/goal", { ...goal, labels: parseLabels(labels) }, key)).session_id);
      return "Goal submitted.";
    },
  });
}

function parseLabels(text = "") {
  return Object.fromEntries(text.split(/[\s,]+/).filter(Boolean).map((label) => {
    const [, name, value] = label.match(/^([^=]+)=(.*)$/) ?? [];
    if (!name) throw new Error(`labels: "${label}" must be NAME=VALUE`);
    return [name, value];
  }));
}

// A decision always goes through a dialog: a row may move under the pointer, or show only the start of a call.
function decide(session, decision, verb, kind) {
  const { approval } = session;
  ask({
    title: `${verb} this call?`, verb, kind,
    content: [subject(session), wholeCall(approval.tool, approval.arguments), field("note", "Note to the model", { placeholder: "Optional" })],
    async send({ note }, key) {
      await post(`/approval/${encodeURIComponent(approval.id)}`, { decision, note }, key);
      return `Call ${decision}.`;
    },
  });
}

function resume(session) {
  ask({
    title: "Resume the goal",
    verb: "Resume",
    content: [subject(session), h("p.note", session.goal.pause_detail), limitFields(session.goal, raisedLimits(session.goal))],
    async send(limits, key) {
      await post(`/session/${session.id}/goal/resume`, limits, key);
      return "Goal resumed.";
    },
  });
}

/** Resumes many goals. Those that are refused stay for another try. */
export function resumeAll(sessions) {
  const left = new Set(sessions);
  ask({
    title: `Resume ${plural(sessions.length, "goal")}`,
    verb: "Resume all",
    content: [h("p.note", "A limit that you fill in is raised for each goal that has a lower one. Nothing else changes."), limitFields({})],
    async send(limits, key) {
      // The node would refuse a 0, but never sees it, since only limits that are higher are sent.
      const zero = Object.keys(limits).find((name) => limits[name] === 0);
      if (zero) throw new Error(`${zero}: must be above 0; to set no new limit, leave it out`);
      const queue = [...left].values();
      let refusal;
      await Promise.all(Array.from({ length: RESUMED_AT_ONCE }, async () => {
        for (const session of queue) {
          await post(`/session/${session.id}/goal/resume`, atLeast(session.goal, limits), key).then(() => left.delete(session), (error) => (refusal = error));
        }
      }));
      if (refusal) throw new Error(`${sessions.length - left.size} resumed, ${left.size} refused: ${refusal.message}`);
      return `${plural(sessions.length, "goal")} resumed.`;
    },
  });
}

/** The limits that are above the goal's own. */
function atLeast(goal, limits) {
  const size = (name, value) => (name in LIMITS ? value : Date.parse(value));
  return Object.fromEntries(Object.entries(limits).filter(([name, value]) => goal[name] && size(name, value) > size(name, goal[name])));
}

export const steer = (session, text, delivery, key) => post(`/session/${session.id}/prompt_async`, { parts: [{ type: "text", text }], delivery }, key);

function prompt(session) {
  ask({
    title: "Prompt the session",
    verb: "Send",
    content: [subject(session), field("text", "Message", { rows: 4, required: true })],
    send: ({ text }, key) => steer(session, text, "steer", key).then(() => "Message sent."),
  });
}

export function signal(session) {
  const awaited = session.waiting?.for === "signal" && session.waiting.detail;
  ask({
    title: "Send a signal",
    verb: "Send",
    content: [subject(session), field("name", "Name", { required: true, value: awaited }), field("text", "Text for the model", { placeholder: "Optional" })],
    send: (values, key) => post(`/session/${session.id}/signal`, values, key).then(() => "Signal sent."),
  });
}

export function abort(session) {
  ask({
    title: "Abort the work?",
    verb: "Abort",
    kind: "danger",
    content: [subject(session), h("p.note", "The model call, the running tool, background jobs and sub-goals stop at once. A goal is paused, and can be resumed.")],
    send: (_, key) => post(`/session/${session.id}/abort`, undefined, key).then(() => "Aborted."),
  });
}

export function fork(session, seq) {
  ask({
    title: "Fork the session",
    verb: "Fork",
    content: [
      subject(session),
      h("div.fields", field("seq", "Copy up to event", { type: "number", min: 1, value: seq, placeholder: "All" }), modelField(session.model)),
      goalFields(false),
    ],
    async send({ seq, model, ...goal }, key) {
      const body = { seq, model, goal: Object.keys(goal).length ? goal : undefined };
      location.hash = pageOf((await post(`/session/${session.id}/fork`, body, key)).id);
      return "Forked.";
    },
  });
}

const failure = (error) => toast(error.message, "failed");

export function pause(session) {
  post(`/session/${session.id}/goal/pause`).then(() => toast("The goal pauses once its running tool has finished."), failure);
}

export function downloadPatch(session) {
  request(`/session/${session.id}/diff`).then((response) => response.blob()).then((patch) => {
    if (patch.size === 0) return toast("The session has changed no files.", "idle");
    const href = URL.createObjectURL(patch);
    h("a", { href, download: `${session.id}.patch` }).click();
    URL.revokeObjectURL(href);
  }).catch(failure);
}

/** The buttons that move a session on from where it stands. */
export function nextSteps(session) {
  switch (statusOf(session)) {
    case "approval":
      return [
        button("Deny", () => decide(session, "denied", "Deny", "danger")),
        button("Approve", () => decide(session, "approved", "Approve", "primary"), "primary"),
      ];
    case "paused":
      return [button(session.goal.pause_reason === "budget" ? "Raise limit" : "Resume", () => resume(session))];
    case "failed":
      return [button("Prompt", () => prompt(session))];
    case "waiting":
      return session.waiting.for === "signal" ? [button("Signal", () => signal(session))] : [];
    default:
      return [];
  }
}
