// Shows a tool call so that it cannot pass for another.

import { h } from "./dom.js";
import { clip, codePoint, plural } from "./text.js";

const NOT_PLAIN = /([^ -~\t]+)/u;
const INVISIBLE = /[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;
const GIST_LENGTH = 400;

/** Text in which every character can be seen. Whatever is not ASCII is marked, since it may only look like it. */
export function exact(text) {
  const mark = (run, i) => (i % 2 ? h("mark", run.replace(INVISIBLE, codePoint)) : run);
  return text.split("\n").map((line, i) => [i > 0 && h("span.break", "\n"), line.split(NOT_PLAIN).map(mark)]);
}

const spell = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** A call on one line, which may be cut short. */
export function gist(name, args) {
  const main = args?.command ?? args?.path ?? args?.query ?? JSON.stringify(args ?? {});
  return h("code.gist.exact", h("b", exact(name)), " ", exact(clip(spell(main), GIST_LENGTH)));
}

/** Every argument of a call, whole. */
export function argumentsOf(args) {
  return h("dl.arguments", Object.entries(args ?? {}).map(([name, value]) => {
    const text = spell(value);
    // The size gives away an end that blank space has pushed out of sight.
    const lines = text.split("\n").length;
    const size = (lines > 1 || text.length > GIST_LENGTH) && ` · ${plural(lines, "line")}, ${plural(text.length, "character")}`;
    return [h("dt", h("span.exact", exact(name)), size), h("dd", h("pre.exact", exact(text)))];
  }));
}

export const wholeCall = (name, args) => h("div.whole-call", h("code.exact", h("b", exact(name))), argumentsOf(args));
