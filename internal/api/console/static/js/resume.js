// Resuming paused goals, one or many.

import { get, post } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { limitFields, raisedLimits, raisesOnly, withoutOvertaken } from "./limits.js";
import { labelsOf, subject, titleOf, why } from "./standing.js";
import { plural } from "./text.js";

const RESUMED_AT_ONCE = 4;

const resumeOne = (session, limits, raiseOnly, key) => post(`/session/${session.id}/goal/resume`, { ...limits, raise_only: raiseOnly }, key);

export function resume(session) {
  ask({
    title: "Resume the goal",
    verb: "Resume",
    content: [subject(session), h("p.note", session.goal.pause_detail), limitFields(session.goal, raisedLimits(session.goal))],
    async send(limits, key) {
      // What looks like a raise here must not undo a higher one that someone has made since the dialog opened.
      // The node sees to that if all are raises. It cannot tell a raise from the rest in a mixture.
      const raises = raisesOnly(session.goal, limits);
      const latest = raises ? session : await get(`/session/${session.id}`);
      await resumeOne(session, withoutOvertaken(limits, session.goal, latest.goal), raises, key);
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
      h("ul.listing", { tabindex: 0 }, sessions.map((session) => h("li", titleOf(session), h("small", [why(session).cause, ...labelsOf(session)].join(" · "))))),
      h("p.note", "A limit that you fill in is raised for each goal that has a lower one. Nothing else changes."),
      limitFields({}),
    ],
    async send(limits, key) {
      const queue = [...left].values();
      let failure;
      await Promise.all(Array.from({ length: RESUMED_AT_ONCE }, async () => {
        for (const session of queue) {
          const error = await resumeOne(session, limits, true, key).then(() => void left.delete(session), (error) => (failure = error));
          if (error?.status === 0) return; // a node that does not answer would take a minute for each of the rest
        }
      }));
      if (failure) throw new Error(`${sessions.length - left.size} resumed, ${left.size} left: ${failure.message}`);
      return `${plural(sessions.length, "goal")} resumed.`;
    },
  });
}
