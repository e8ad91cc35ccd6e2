// The list of batches and schedules, and the head of one batch's page.

import { get, may, pages, post } from "./api.js";
import { ask, field, toast, toastFailure } from "./dialog.js";
import { button, empty, h, meter, redraw, setTitle, table } from "./dom.js";
import { withoutOvertaken } from "./limits.js";
import { poll } from "./link.js";
import { batchPageOf, NEEDS_ATTENTION, STATUSES } from "./standing.js";
import { capital, costOf, count, dollars, moment, plural } from "./text.js";

const REFRESH_MS = 2000;
const SHOWN_BATCHES = 50;
const LOOKS = { running: ["running", "Running"], paused: ["paused", "Paused"], done: ["idle", "Done"] };

const pathOf = (id) => `/batch/${encodeURIComponent(id)}`;
const batchLink = (id) => h("a", { href: batchPageOf(id) }, id);
const badgeOf = ({ status }) => h(`span.badge.${LOOKS[status][0]}`, LOOKS[status][1]);
const among = (batch, statuses) => statuses.reduce((total, status) => total + (batch.by_status[status] ?? 0), 0);

function progressOf(batch) {
  const urgent = among(batch, NEEDS_ATTENTION);
  const attention = urgent ? `, ${count(urgent)} need${urgent === 1 ? "s" : ""} attention` : "";
  return `${count(batch.by_status.achieved)} of ${plural(among(batch, Object.keys(STATUSES)), "goal")} achieved${attention}`;
}

const sharesOf = ({ by_status: sizes }) => h("div.shares", Object.keys(STATUSES).map((status) => sizes[status] > 0 && h(`i.${status}`, { "--size": sizes[status] })));
const capOf = (batch) => (batch.max_cost_usd ? [h("small", `of ${dollars(batch.max_cost_usd)}`), meter("Cost", batch.cost_usd, batch.max_cost_usd)] : h("small", "no cap"));

export function batchesPage(signal) {
  const [batches, schedules] = [h("div", empty("Loading batches…")), h("div")];
  let wanted = SHOWN_BATCHES;
  const showMore = () => {
    wanted += SHOWN_BATCHES;
    refreshSoon();
  };
  const refreshSoon = poll(async () => {
    const list = [];
    for await (const page of pages("/batch", { limit: SHOWN_BATCHES + 1 }, signal)) if (list.push(...page) > wanted) break;
    redraw(batches, [list, wanted], () => [batchesOf(list.slice(0, wanted)), list.length > wanted && button("Show more", showMore, "quiet")]);
  }, REFRESH_MS, signal);
  poll(async () => {
    const list = await get("/schedule", signal);
    redraw(schedules, list, () => list.length > 0 && schedulesOf(list));
  }, 2 * REFRESH_MS, signal);
  setTitle("Batches");
  return h("div.page", h("div.headline", h("h1", "Batches")), schedules, batches);
}

function batchesOf(batches) {
  if (batches.length === 0) return empty("No batches yet", h("p", "A batch is a set of goals under one cap. Submit one from the command line or the API."));
  return table("Batches", ["Batch", "Status", "Progress", "Cost", "Submitted"], batches.map((batch) => [
    batchLink(batch.id),
    [badgeOf(batch), h("p.note", batch.reason)],
    [progressOf(batch), sharesOf(batch)],
    h("div.cost", h("span", costOf(batch)), capOf(batch)),
    [moment(batch.created_at), batch.submitter && ` by ${batch.submitter}`],
  ]));
}

function schedulesOf(schedules) {
  return table("Schedules", ["Schedule", "When", "Each time", "Next", "Last batch"], schedules.map((schedule) => [
    schedule.name,
    [h("code", schedule.cron), ` ${schedule.timezone || "UTC"}`],
    `${plural(schedule.goals.length, "goal")}, ${schedule.max_cost_usd ? `up to ${dollars(schedule.max_cost_usd)}` : "no cap"}`,
    moment(schedule.next_at),
    [schedule.last_batch ? batchLink(schedule.last_batch) : "None yet",
      schedule.skipped > 0 && h("p.note", `${plural(schedule.skipped, "firing")} skipped while it ran`), h("p.problem", schedule.error)],
  ]));
}

/** The head of a batch's page, with the node's own figures. It keeps itself fresh. */
export function batchHead(id, signal) {
  const element = h("div.batch");
  setTitle(`Batch ${id}`);
  poll(async () => {
    const batch = await get(pathOf(id), signal).catch((error) => {
      if (error.status !== 404) throw error;
    });
    redraw(element, batch ?? null, () => (batch ? headOf(batch) : empty("No such batch", h("a", { href: "#/batches" }, "All batches"))));
  }, REFRESH_MS, signal);
  return element;
}

function headOf(batch) {
  const facts = [progressOf(batch), batch.max_concurrent && `${count(batch.max_concurrent)} at a time`, batch.submitter && `submitted by ${batch.submitter}`];
  const resumable = batch.status === "paused" || batch.by_status.paused > 0;
  return [
    h("div.headline",
      h("div", h("h1", `Batch ${batch.id}`), h("p", badgeOf(batch), " ", facts.filter(Boolean).join(" · "))),
      h("div.actions",
        batch.status === "running" && may("pauseBatch", batch) && button("Pause", () => pause(batch)),
        resumable && may("resumeBatch", batch) && button("Resume", () => resume(batch), "primary")),
      h("div.total", h("strong", costOf(batch)), capOf(batch))),
    batch.reason && h("div.callout.paused", h("div", h("strong", capital(batch.reason)), h("p", "Its goals make no model call until it is resumed."))),
  ];
}

function pause(batch) {
  post(`${pathOf(batch.id)}/pause`).then(() => toast("The batch's goals stop before their next model call."), toastFailure);
}

function resume(batch) {
  const used = batch.max_cost_usd && `${dollars(batch.cost_usd)} of ${dollars(batch.max_cost_usd)} used`;
  ask({
    title: "Resume the batch",
    verb: "Resume",
    content: [
      h("p.note", "Its queued goals go on, and so do those that paused by themselves."),
      h("div.fields",
        field("max_cost_usd", "Max cost (USD)", { type: "number", min: 0, step: "any", placeholder: "Unchanged", hint: used }),
        field("max_concurrent", "Goals at a time", { type: "number", min: 1, placeholder: "Unchanged" })),
    ],
    async send(limits, key) {
      const latest = await get(pathOf(batch.id));
      const { status, reason } = await post(`${pathOf(batch.id)}/resume`, withoutOvertaken(limits, batch, latest), key);
      return status === "paused" ? { warning: `The batch is still paused: ${reason}` } : "Batch resumed.";
    },
  });
}
