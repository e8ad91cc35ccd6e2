// The forms that give a goal its terms: a new one, an edit, another model and a fork.

import { get, post } from "./api.js";
import { ask, field } from "./dialog.js";
import { fill, h } from "./dom.js";
import { SUBMISSION_FIELDS } from "./fields.js";
import { LIMIT_NAMES, limitFields, raisedLimits, withoutOvertaken } from "./limits.js";
import { pageOf, subject, unfinished } from "./standing.js";

/** An input that offers the node's configured models, and takes any other. */
function modelField(attributes) {
  const list = h("datalist", { id: "models" });
  const offer = (models) => fill(list, models.map(({ name, priced }) => h("option", { value: name }, priced ? "" : "No known price")));
  get("/model").then(offer, () => {}); // the input works without the list
  return [field("model", "Model", { list: list.id, ...attributes }), list];
}

const goalFields = (condition, check) => [
  field("condition", "Goal", { rows: 3, placeholder: "The importer accepts CRLF files.", ...condition }),
  field("check", "Check", { class: "mono", hint: "A shell command that has to exit with status 0. Without one, the goal is only judged.", ...check }),
];

const INPUTS = {
  flag: { type: "checkbox" },
  number: { type: "number" },
  lines: { rows: 2, placeholder: "One on each line" },
  json: { rows: 2, class: "mono", placeholder: "JSON" },
};

/** An input for each field of a submission, except those that the form has placed by hand. */
const otherFields = (...placed) => SUBMISSION_FIELDS.filter(({ name }) => !placed.includes(name))
  .map(({ name, label, hint, kind, example }) => field(name, label, { hint, "data-kind": kind, ...INPUTS[kind], ...(example && { placeholder: example }) }));

export function submitGoal() {
  ask({
    title: "New goal",
    verb: "Submit",
    content: [
      goalFields({ required: true }),
      h("div.fields",
        field("repo", "Repository", { placeholder: "Cloned into a workspace" }),
        field("workdir", "Or a folder on the node", { placeholder: "Worked in directly" }),
        modelField({ placeholder: "The node's default" }),
        field("evaluator", "Evaluator", { list: "models", placeholder: 'A model, or "none" beside a check' })),
      limitFields(),
      h("details.more", h("summary", "Labels, branch, set-up and more"),
        h("div.fields", field("labels", "Labels", { placeholder: "team=billing kind=chore" }), otherFields("check", "repo", "workdir", "model", "evaluator", ...LIMIT_NAMES))),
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

/** Changes the unfinished goal, or else gives the session a new one. */
export function editGoal(session) {
  const goal = unfinished(session) ? session.goal : undefined;
  ask({
    title: goal ? "Edit the goal" : "Set a goal",
    verb: goal?.paused ? "Save and resume" : "Save",
    content: [
      goalFields({ required: true, value: goal?.condition }, { value: goal?.check, rows: goal?.check?.includes("\n") && 3 }),
      goal ? limitFields(goal, raisedLimits(goal)) : limitFields(undefined, capsOf(session)),
    ],
    async send(terms, key) {
      if (goal?.check && !terms.check) throw new Error("check: to do without it, clear the goal and set it again");
      const { goal: latest } = await get(`/session/${session.id}`);
      await post(`/session/${session.id}/goal`, withoutOvertaken(terms, goal, latest), key);
      return "Goal saved.";
    },
  });
}

/** A new goal inherits no limit, so its form proposes the caps of the last one. */
const capsOf = ({ goal }) => ({ max_cost_usd: goal?.max_cost_usd, max_tokens: goal?.max_tokens });

export function changeModel(session) {
  ask({
    title: "Change the model",
    verb: "Change",
    content: [
      subject(session),
      modelField({ required: true, placeholder: session.model, hint: "It makes the next call. A paused goal stays paused." }),
    ],
    send: (change, key) => post(`/session/${session.id}/model`, change, key).then(() => "Model changed."),
  });
}

/** Forks after the event seq, or at the end. open says that the session had an unfinished goal there. */
export function fork(session, { seq, open } = { open: unfinished(session) }) {
  ask({
    title: "Fork the session",
    verb: "Fork",
    content: [
      subject(session),
      h("div.fields", field("seq", "Copy up to event", { type: "number", min: 1, value: seq, placeholder: "All" }), modelField({ placeholder: session.model })),
      goalFields({ placeholder: open ? "Empty goes on with the session's own goal" : "Empty sets no new goal" }, open && { placeholder: "Unchanged", hint: "" }),
      open ? limitFields(session.goal ?? {}) : limitFields(undefined, capsOf(session)),
    ],
    async send({ seq, model, ...terms }, key) {
      // With a goal in the request, even an empty update, the node refuses a model that the goal cannot
      // go on with. Without one it would make the fork, which then pauses for that cause.
      const setsGoal = open ? model || Object.keys(terms).length > 0 : terms.condition || terms.check;
      location.hash = pageOf((await post(`/session/${session.id}/fork`, { seq, model, goal: setsGoal ? terms : undefined }, key)).id);
      return "Forked.";
    },
  });
}
