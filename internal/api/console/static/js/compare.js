// A compaction's summary beside the messages that it replaced.

import { openDialog } from "./dialog.js";
import { button, h } from "./dom.js";
import { disclosure, partOf, speakerOf } from "./message.js";
import { count, plural, short, textOf } from "./text.js";

const MESSAGES_AT_ONCE = 50;

export const shrinkage = ({ event }) => `${short(event.tokens_before)} → ${short(event.tokens_after)} tokens`;

function messageOf(message) {
  const parts = () => message.parts.map((part) => partOf(part));
  return message.summary ? disclosure("details.aside", speakerOf(message), parts) : [h("h4", speakerOf(message)), parts()];
}

export function compare(compaction) {
  const { event, replaced, summary, number } = compaction;
  const list = h("ol");
  const more = button("", showMore, "quiet");
  function showMore() {
    const next = replaced.slice(list.children.length, list.children.length + MESSAGES_AT_ONCE);
    list.append(...next.map((message) => h("li", messageOf(message))));
    more.hidden = list.children.length === replaced.length;
    more.textContent = `Show more (${count(replaced.length - list.children.length)} left)`;
  }
  showMore();
  openDialog(`Compaction ${number}: ${shrinkage(compaction)}`, h("div.sides",
    h("section.replaced", { tabindex: 0 }, h("h3", `Replaced: ${plural(replaced.length, "message")}`), list, more),
    h("section.summary", { tabindex: 0 },
      h("h3", event.compact_mechanical ? "What the model got instead (no summary could be had)" : "What the model got instead"),
      h("p.prose", textOf(summary.parts)))), "wide");
}
