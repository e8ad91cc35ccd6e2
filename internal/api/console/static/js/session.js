// A session's page. Its events draw the transcript and the chart; the node says where it stands.

import { api, get, may } from "./api.js";
import { gist } from "./call.js";
import { chart } from "./chart.js";
import { allCommands, nextSteps, steer } from "./commands.js";
import { form, toast } from "./dialog.js";
import { empty, fill, h, redraw, setTitle } from "./dom.js";
import { factsOf } from "./facts.js";
import { fork } from "./goals.js";
import { poll } from "./link.js";
import { badge } from "./row.js";
import { batchPageOf, labelsOf, pageOf, reviewOf, statusOf, titleOf, unproven, why } from "./standing.js";
import { follow } from "./stream.js";
import { clip, short } from "./text.js";
import { Timeline } from "./timeline.js";
import { Transcript } from "./transcript.js";

// Events prompt a refresh. This is for what changes without one, such as sub-goals.
const REFRESH_MS = 4000;

// A message that has not been sent outlasts its page, by session ID.
const unsent = new Map();
api.addEventListener("signedout", () => unsent.clear());

export function sessionPage(id, signal) {
  const timeline = new Timeline();
  const transcript = new Transcript(timeline, (step) => fork(session, step), () => may("fork", session) && !session.stranded);
  const composer = composerFor(id, transcript);
  const [header, callout, context, facts] = [h("header"), h("div"), h("section.panel"), h("div")];
  const page = h("div.session", empty("Loading the session…"));
  let session, children, backlog, frame;

  async function refresh() {
    try {
      [session, children] = await Promise.all([get(`/session/${id}`, signal), get(`/session?parent=${id}&limit=1000`, signal)]);
    } catch (error) {
      if (error.status !== 404) throw error;
      return void fill(page, noSuchSession());
    }
    backlog ??= session.seq;
    composer.hidden = !may("prompt", session) || Boolean(session.stranded);
    if (!header.isConnected) fill(page, header, h("div.talk", callout, transcript.element, composer), h("aside", context, facts));
    drawSoon();
  }

  function draw() {
    frame = undefined;
    if (!session || signal.aborted) return;
    const status = statusOf(session);
    setTitle(clip(titleOf(session), 60));
    // The buttons stay in place under the pointer while events arrive, and are made anew when the terms change.
    redraw(header, [status, session.stranded, session.state, session.model, session.activity === "pausing", session.waiting, timeline.termsSeq <= session.seq && timeline.termsSeq], () => headerOf(session, "Transcript", allCommands(session)));
    redraw(callout, [status, why(session), session.approval?.id, session.state === "idle" && session.seq], () => calloutOf(session));
    redraw(facts, [session.seq, session.node, children.map(statusOf)], () => factsOf(session, children));
    if (timeline.seq < backlog) return transcript.loading(backlog);
    redraw(context, [timeline.points.length, session.context], () => [
      contextHeading(session.context),
      chart(timeline.points, session.context.window, (seq) => transcript.reveal(seq)),
    ]);
    transcript.draw();
  }

  const drawSoon = () => void (frame ??= requestAnimationFrame(draw));
  const refreshSoon = poll(refresh, REFRESH_MS, signal);
  follow(id, {
    event(event, notes) {
      timeline.add(event, notes);
      if (!(event.seq <= session?.seq)) refreshSoon();
      drawSoon();
    },
    delta(delta) {
      timeline.addDelta(delta);
      drawSoon();
    },
    gap: () => timeline.dropDraft(),
  }, signal);
  return page;
}

export const noSuchSession = () => empty("No such session", h("p", "It may have been deleted."), h("a", { href: "#/" }, "Back to the fleet"));

/** The head of a session's two pages. current names the one that is shown. */
export function headerOf(session, current, actions) {
  const tabs = Object.entries({ Transcript: pageOf(session.id), Review: reviewOf(session.id) });
  return [
    h("div", h("h1", titleOf(session)),
      h("p.meta", badge(statusOf(session)), h("code", session.id), h("span", session.model),
        session.batch && h("a", { href: batchPageOf(session.batch) }, `Batch ${session.batch}`), labelsOf(session).map((label) => h("span", label)))),
    h("nav", { "aria-label": "Session" }, tabs.map(([name, href]) => h("a", { href, "aria-current": name === current && "page" }, name))),
    h("div.actions", actions),
  ];
}

function calloutOf(session) {
  const status = statusOf(session);
  if ((status === "running" && !session.activity) || status === "idle") return null;
  const { cause, detail } = why(session);
  const { approval } = session;
  return h(`div.callout.${unproven(session) ? "paused" : status}`,
    h("div", h("strong", cause), approval && gist(approval.tool, approval.arguments), h("p", detail)),
    h("div.actions", nextSteps(session)));
}

function contextHeading({ tokens, window }) {
  return h("h2", "Context", h("span", h("b", short(tokens)), window ? ` of ${short(window)} tokens` : " tokens, window unknown"));
}

function composerFor(id, transcript) {
  const input = h("textarea", { name: "text", rows: 1, required: true, "aria-label": "Message to the agent", "aria-keyshortcuts": "s", placeholder: "Steer the agent…" });
  input.value = unsent.get(id) ?? "";
  input.addEventListener("input", () => unsent.set(id, input.value));
  const delivery = h("select", { name: "delivery", "aria-label": "When the agent reads it" },
    h("option", { value: "steer" }, "At the next step"), h("option", { value: "next_turn" }, "After this turn"));
  return form("form.composer", [input, delivery, h("button.primary", "Send")], async (values, key) => {
    const outcome = await steer({ id }, values.text, values.delivery, key);
    if (outcome.warning) toast(outcome);
    if (input.value === values.text) input.value = "";
    unsent.set(id, input.value);
    transcript.follow();
  });
}
