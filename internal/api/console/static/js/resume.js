// Resuming paused goals, one or many.

import { get, post } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { LIMITS, limitFields, raisedLimits } from "./limits.js";
import { labelsOf, subject, titleOf } from "./standing.js";
import { plural } from "./text.js";

const RESUMED_AT_ONCE = 4;

export function resume(session) {
  ask({
    title: "Resume the goal",
    verb: "Resume",
    content: [subject(session), h("p.note", session.goal.pause_detail), limitFields(session.goal, raisedLimits(session.goal))],
    async send(limits, key) {
      await post(`/session/${session.id}/goal/resume`, limits, key);
      return "Goal resumed.";
    },
  });
}

/** Resumes the goals that the dialog lists. Those that are refused stay for another try. */
export function resumeAll(sessions) {
  const left = new Set(sessions);
  ask({
    title: `Resume ${plural(sessions.length, "goal")}`,
    verb: "Resume all",
    content: [
      h("ul.listing", { tabindex: 0 }, sessions.map((session) => h("li", titleOf(session), h("small", labelsOf(session).join(" "))))),
      h("p.note", "A limit that you fill in is raised for each goal that has a lower one. Nothing else changes."),
      limitFields({}),
    ],
    async send(limits, key) {
      // The node would refuse a 0, but never sees it, since only limits that are higher are sent.
      const zero = Object.keys(limits).find((name) => limits[name] === 0);
      if (zero) throw new Error(`${zero}: must be above 0; to set no new limit, leave it out`);
      const queue = [...left].values();
      let refusal;
      await Promise.all(Array.from({ length: RESUMED_AT_ONCE }, async () => {
        for (const session of queue) await raise(session.id, limits, key).then(() => left.delete(session), (error) => (refusal = error));
      }));
      if (refusal) throw new Error(`${sessions.length - left.size} resumed, ${left.size} refused: ${refusal.message}`);
      return `${plural(sessions.length, "goal")} resumed.`;
    },
  });
}

/** Reads the goal anew, since someone may have raised or resumed it while the dialog was open. */
async function raise(id, limits, key) {
  const { goal } = await get(`/session/${id}`);
  if (!goal?.paused) return;
  const size = (name, value) => (name in LIMITS ? value : Date.parse(value));
  const higher = Object.entries(limits).filter(([name, value]) => goal[name] && size(name, value) > size(name, goal[name]));
  await post(`/session/${id}/goal/resume`, Object.fromEntries(higher), key);
}
