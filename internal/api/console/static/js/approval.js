// Deciding a tool call. That always goes through a dialog: a row may move under the pointer, or show only the start of a call.

import { post } from "./api.js";
import { wholeCall } from "./call.js";
import { ask, field } from "./dialog.js";
import { factList, h } from "./dom.js";
import { labelsOf, placeOf, subject } from "./standing.js";
import { moment } from "./text.js";

export const approve = (session) => decide(session, "approved", { verb: "Approve", kind: "primary" });
export const deny = (session) => decide(session, "denied", { verb: "Deny", kind: "danger" });

function decide(session, decision, look) {
  const { approval } = session;
  ask({
    ...look,
    title: `${look.verb} this call?`,
    content: [
      subject(session),
      factList([
        ["Workspace", placeOf(session)],
        ["Batch", session.batch],
        ["Labels", labelsOf(session).join(" ")],
        ["Submitted by", session.submitter],
        ["Rule", h("code", approval.rule)],
        ["Expires", approval.expires_at ? moment(approval.expires_at) : "Never"],
      ]),
      // With the focus here, the arrow keys scroll the call and Enter does nothing.
      h("div.decided", { tabindex: 0, "data-first": true, role: "region", "aria-label": "The call" }, wholeCall(approval.tool, approval.arguments)),
      field("note", "Note to the model", { placeholder: "Optional" }),
    ],
    async send({ note }, key) {
      await post(`/approval/${encodeURIComponent(approval.id)}`, { decision, note }, key);
      return `Call ${decision}.`;
    },
  });
}
