// The transcript. Only a window of its entries is in the document; at the end, it follows new ones.

import { compare, shrinkage } from "./compare.js";
import { arrange, button, h, redraw } from "./dom.js";
import { disclosure, partOf, speakerOf } from "./message.js";
import { colourOf, noteOf } from "./notes.js";
import { clip, clock, count, plural, textOf } from "./text.js";

const WINDOW = 120;
const STEP = WINDOW / 2;
const NEAR_END_PX = 48;

export class Transcript {
  #timeline;
  #fork;
  #mayFork;
  #items = new Map();
  #start = 0;
  #following = true;
  #top = 0;
  #earlier = h("div.paging");
  #list = h("ol.entries");
  #later = h("div.paging");
  #tail = h("ol.entries");
  #latest = button("Jump to the latest", () => this.follow(), "latest");
  #scroller = h("div.scroller", { tabindex: 0, role: "region", "aria-label": "Transcript", onscroll: () => this.#scrolled() },
    this.#earlier, this.#list, this.#later, this.#tail);
  element = h("div.transcript", this.#scroller, this.#latest);

  /** fork is called with the step to fork from. */
  constructor(timeline, fork, mayFork) {
    this.#timeline = timeline;
    this.#fork = fork;
    this.#mayFork = mayFork;
    this.#latest.hidden = true;
    this.#scroller.addEventListener("toggle", () => this.#scrolled(true), { capture: true });
    new ResizeObserver(() => this.#keepEndInSight()).observe(this.#scroller);
  }

  get #lastStart() {
    return Math.max(0, this.#timeline.entries.length - WINDOW);
  }

  loading(total) {
    redraw(this.#earlier, [this.#timeline.seq], () => `Reading event ${count(this.#timeline.seq)} of ${count(total)}…`);
  }

  draw() {
    const { entries, draft, queued } = this.#timeline;
    if (this.#following) this.#start = this.#lastStart;
    const [before, after] = [this.#start, this.#lastStart - this.#start];
    this.#items = new Map(entries.slice(before, before + WINDOW).map((entry) => [entry, this.#drawEntry(entry)]));
    arrange(this.#list, [...this.#items.values()]);
    redraw(this.#earlier, before, () => before > 0 && [this.#pager("earlier", before, -STEP), button("Go to the start", () => this.reveal(0), "quiet")]);
    redraw(this.#later, after, () => after > 0 && this.#pager("later", after, STEP));
    redraw(this.#tail, [after > 0, draft, [...queued.keys()]], () => after === 0 && [draft && draftOf(draft), [...queued.values()].map(queuedOf)]);
    this.#latest.hidden = this.#following;
    this.#keepEndInSight();
  }

  #keepEndInSight() {
    if (this.#following) this.#scroller.scrollTop = this.#scroller.scrollHeight;
  }

  follow() {
    this.#following = true;
    this.draw();
  }

  /** Shows the first entry at or after seq. */
  reveal(seq) {
    const { entries } = this.#timeline;
    const index = entries.findIndex((entry) => entry.event.seq >= seq);
    this.#moveTo(index - STEP);
    const item = this.#items.get(entries[index]);
    item.scrollIntoView({ block: "center" });
    item.animate({ backgroundColor: ["var(--wash)", "transparent"] }, 1600);
  }

  #moveTo(start) {
    this.#following = false;
    this.#start = Math.max(0, Math.min(start, this.#lastStart));
    this.draw();
  }

  #pager(name, left, step) {
    const onclick = () => {
      const anchor = step < 0 ? this.#list.firstElementChild : this.#list.lastElementChild;
      const top = anchor.getBoundingClientRect().top;
      this.#moveTo(this.#start + step);
      this.#scroller.scrollTop += anchor.getBoundingClientRect().top - top;
    };
    return h("button.quiet", { "data-name": name, onclick }, `Show ${name} (${count(left)})`);
  }

  #scrolled(opened = false) {
    const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
    // Entries that arrive also put the end out of sight. Only the reader moves up.
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) this.#following ||= this.#start === this.#lastStart;
    else if (opened || scrollTop < this.#top) this.#following = false;
    this.#top = scrollTop;
    this.#latest.hidden = this.#following;
  }

  #drawEntry(entry) {
    const { seq, time } = entry.event;
    const item = this.#items.get(entry) ?? h("li");
    const opened = [...item.querySelectorAll("details")].map((details) => details.open);
    redraw(item, [entry.results?.length, this.#mayFork()], () => {
      const [kind, content] = contentOf(entry);
      item.className = `entry ${kind}`;
      const fork = this.#mayFork() && h("button.quiet.fork", { "aria-label": `Fork from event ${seq}`, onclick: () => this.#fork(entry.step) }, "Fork");
      return [h("time", { title: `Event ${seq}` }, clock(time)), h("div.body", content), fork];
    });
    // A call that was opened while it ran stays open for its result.
    if (opened.includes(true)) item.querySelectorAll("details").forEach((details, i) => (details.open = opened[i]));
    return item;
  }
}

/** An entry's classes and its content. */
function contentOf(entry) {
  const { event } = entry;
  if (event.type === "history.compacted") return ["compaction", compactionOf(entry)];
  if (event.type !== "message") return [`event ${colourOf(entry.notes[0])}`, entry.notes.map((note, i) => noteOf(note, i === 0 && entry.by))];
  const { message } = event;
  const parts = () => message.parts.map((part) => partOf(part, entry.results, message.role === "assistant"));
  if (message.role === "assistant") {
    return ["agent", [parts(), { cut_off: h("p.note", "The reply was cut off."), refused: h("p.note", "The model refused.") }[message.stop]]];
  }
  if (speakerOf(message) === "Operator") return ["operator", [h("strong", entry.by ?? "Operator"), parts()]];
  return ["instruction", disclosure("details.aside", [speakerOf(message), h("span", clip(textOf(message.parts), 200))], parts)];
}

function compactionOf(entry) {
  return [
    h("header", h("strong", `Compaction ${entry.number}`), h("span", `${shrinkage(entry)}, ${plural(entry.replaced.length, "message")} folded`),
      button("Compare", () => compare(entry))),
    h("p", clip(entry.event.compact_summary, 400)),
  ];
}

function draftOf({ text, reasoning, withdrawn }) {
  return h(withdrawn ? "li.entry.agent.withdrawn" : "li.entry.agent.draft", h("time", withdrawn ? "void" : "now"),
    h("div.body", reasoning && h("p.prose.note", reasoning), h("p.prose", text), withdrawn && h("p.note", "This attempt failed, and was withdrawn.")));
}

function queuedOf({ parts, delivery, by = "Operator" }) {
  return h("li.entry.operator.queued", h("time", "queued"),
    h("div.body", h("strong", delivery === "next_turn" ? `${by}, after this turn` : `${by}, at the next step`), parts.map((part) => partOf(part))));
}
