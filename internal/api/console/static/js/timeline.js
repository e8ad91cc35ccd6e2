// A session's events, arranged into what its page shows. Nothing here touches the document.

const GOAL_OPEN_AFTER = { "goal.set": true, "goal.achieved": false, "goal.cleared": false };

export class Timeline {
  seq = 0;
  /** The last event about the goal. */
  termsSeq = 0;
  /**
   * The events of the transcript. A reply's entry gathers the results of its calls.
   * An entry's step is where a fork from it starts: after those results, and so with the files that they left.
   */
  entries = [];
  /** The size of the context after each reply, and on both sides of each compaction. */
  points = [];
  /** The entries of history.compacted, each with the messages that it replaced. */
  compactions = [];
  /** Prompts that the model has not seen yet, by seq. */
  queued = new Map();
  /** The reply that is being written. */
  draft;

  // The messages that the model sees, kept in step with the node's own splice.
  #history = [];
  #summary;
  #goalOpen = false;
  #callers = new Map();
  // The seq of the event that ended the last reply. Deltas travel apart from events, so some of that reply may still come.
  #replyEnd = 0;

  /** Takes the next event. One that is not a message gets an entry only if it has notes. */
  add(event, notes) {
    this.seq = event.seq;
    if (event.type.startsWith("goal.")) this.termsSeq = event.seq;
    this.#goalOpen = GOAL_OPEN_AFTER[event.type] ?? this.#goalOpen;
    if (event.type === "session.forked") this.queued.clear(); // a fork drops them
    if (event.type === "message") return this.#addMessage(event);
    if (event.type === "input.queued") return void this.queued.set(event.seq, event);
    if (event.type === "turn.end" || event.type === "session.recovered") this.#endReply();
    if (notes.length === 0) return;
    const entry = { event, notes, by: event.by, step: this.#step };
    if (event.type === "history.compacted") this.#compact(entry);
    this.entries.push(entry);
  }

  #addMessage(event) {
    const { message, context } = event;
    if (message.summary) return void (this.#summary = message);
    this.#history.push(message);
    const by = this.queued.get(event.input_seq)?.by;
    this.queued.delete(event.input_seq);
    if (message.role === "tool") return this.#addResults(message);
    const entry = { event, results: [], by, step: this.#step };
    this.entries.push(entry);
    if (message.role !== "assistant") return;
    for (const part of message.parts) if (part.type === "tool_call") this.#callers.set(part.call_id, entry);
    if (context?.tokens) this.points.push({ ...context, seq: event.seq });
    this.#endReply();
  }

  #endReply() {
    this.#replyEnd = this.seq;
    this.dropDraft();
  }

  #addResults({ parts }) {
    for (const part of parts) {
      const caller = this.#callers.get(part.call_id);
      if (!caller) continue;
      caller.results.push(part);
      caller.step = this.#step;
    }
  }

  get #step() {
    return { seq: this.seq, open: this.#goalOpen };
  }

  #compact(entry) {
    const { event } = entry;
    const [first, last] = [event.compact_first_id, event.compact_last_id].map((id) => this.#history.findIndex((message) => message.id === id));
    entry.summary = this.#summary;
    entry.replaced = this.#history.splice(first, last - first + 1, this.#summary);
    entry.number = this.compactions.push(entry);
    const point = { seq: event.seq, window: event.window ?? 0 };
    this.points.push({ ...point, tokens: event.tokens_before, compaction: entry }, { ...point, tokens: event.tokens_after, folded: true });
  }

  addDelta({ attempt, after, text = "", reasoning = "", withdrawn = false }) {
    if (after < this.#replyEnd) return;
    const before = this.draft?.attempt === attempt ? this.draft : { text: "", reasoning: "" };
    this.draft = { attempt, withdrawn, text: before.text + text, reasoning: before.reasoning + reasoning };
  }

  dropDraft() {
    this.draft = undefined;
  }
}
