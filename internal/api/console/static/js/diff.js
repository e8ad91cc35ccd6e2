// Draws a patch, with the check files first and marked.

import { exact } from "./call.js";
import { button, h } from "./dom.js";
import { disclosure } from "./message.js";
import { count } from "./text.js";

// Files start open until this many lines are in the document, and a long one grows by as many.
const LINES_AT_ONCE = 1500;
const FILES_AT_ONCE = 200;

export const lineCounts = ({ added = 0, removed = 0 }) => h("span.counts", h("ins", `+${count(added)}`), " ", h("del", `−${count(removed)}`));

/** checkFiles is the set of paths that decide what the goal's check tests. */
export function diffOf(files, checkFiles) {
  const isCheck = (file) => checkFiles.has(file.path);
  let room = LINES_AT_ONCE;
  return inPieces("div.files", files.toSorted((a, b) => isCheck(b) - isCheck(a)), FILES_AT_ONCE, "files", (file) => {
    const summary = [h("code.exact", exact(file.path)), isCheck(file) && h("span.badge.paused", "Check file"), h("small", file.notes.join(", ")), lineCounts(file)];
    const element = disclosure(isCheck(file) ? "details.file.check" : "details.file", summary, () => inPieces("div.lines", file.lines, LINES_AT_ONCE, "lines", lineOf));
    element.open = room > 0;
    room -= file.lines.length;
    return element;
  });
}

const lineOf = ({ kind, text, before, after }) => h(`div.${kind}`, h("span", before), h("span", after), h("code", text.replace(/\r$/, "␍")));

function inPieces(spec, items, size, noun, draw) {
  const list = h(spec);
  const more = button("", showMore, "quiet");
  function showMore() {
    list.append(...items.slice(list.children.length, list.children.length + size).map(draw));
    more.hidden = list.children.length === items.length;
    more.textContent = `Show more ${noun} (${count(items.length - list.children.length)} left)`;
  }
  showMore();
  return [list, more];
}
