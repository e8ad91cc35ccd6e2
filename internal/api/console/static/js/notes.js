// Lays out the notes that the node sends with an event. The words are the node's.

import { gist } from "./call.js";
import { h } from "./dom.js";
import { disclosure, lastWords, passage } from "./message.js";
import { coloured } from "./rich.js";
import { pageOf } from "./standing.js";
import { clip, moment, shortID } from "./text.js";

const DETAIL_LENGTH = 2000;

/** The status whose colour each kind of note has. Any other kind is grey. */
const COLOURS = {
  goal: "running", check: "running", input: "running", success: "achieved", failure: "failed",
  warning: "paused", pause: "paused", retry: "waiting", wait: "waiting", question: "approval",
};

export const sessionLink = (id, text = shortID(id)) => h("a", { href: pageOf(id) }, text);

export const colourOf = ({ kind }) => COLOURS[kind] ?? "idle";

/** by names the token whose command caused the event. */
export function noteOf(note, by) {
  const { title, detail = "", session, until, call, output } = note;
  const text = clip(detail, DETAIL_LENGTH);
  return h(`div.line.${colourOf(note)}`, h("strong", title), h("div.detail",
    session ? text.split(session).map((piece, i) => [i > 0 && sessionLink(session), piece]) : text,
    until && ` · until ${moment(until)}`,
    by && h("small.by", ` by ${by}`),
    call && h("div", gist(call.name, call.arguments)),
    output && disclosure("details.aside", ["Output", h("span", lastWords(output))], () => passage("pre.output", output, coloured))));
}
