// A goal's limits, and what it has spent of them.

import { field } from "./dialog.js";
import { h, meter } from "./dom.js";
import { costOf, count, dollars, moment, short } from "./text.js";

export const LIMITS = {
  max_cost_usd: { label: "Cost", spent: "cost_usd", spell: dollars, step: "any", absent: "No limit" },
  max_tokens: { label: "Tokens", spent: "tokens", spell: short, step: 1, absent: "No limit" },
  max_steps: { label: "Model calls", spent: "steps", spell: count, step: 1, absent: "Default" },
  max_turns: { label: "Turns", spent: "turns", spell: count, step: 1, absent: "Default" },
};

/** The names of all of a goal's limits. */
export const LIMIT_NAMES = [...Object.keys(LIMITS), "deadline"];

/** Proposes twice the spend for each limit that is used up. */
export function raisedLimits(goal) {
  const spentUp = Object.entries(LIMITS).filter(([name, { spent }]) => goal[spent] >= goal[name]);
  return Object.fromEntries(spentUp.map(([name, { spent }]) => [name, Math.ceil(goal[spent] * 200) / 100]));
}

const size = (name, value) => (name in LIMITS ? value : Date.parse(value));
const isBelow = (name, low, high) => LIMIT_NAMES.includes(name) && size(name, low) < size(name, high);

/** Whether there are limits, and each is above the one that the goal has. */
export function raisesOnly(goal, limits) {
  const given = Object.entries(limits);
  return given.length > 0 && given.every(([name, value]) => isBelow(name, goal[name], value));
}

/** Drops each limit that was a raise over the goal or the batch as it was shown, and that someone has raised further since. */
export const withoutOvertaken = (terms, shown, latest) =>
  Object.fromEntries(Object.entries(terms).filter(([name, value]) => !(isBelow(name, shown?.[name], value) && isBelow(name, value, latest?.[name]))));

/** Inputs for the limits of a new goal or, given one, of that goal. */
export function limitFields(goal, proposed = {}) {
  const inputs = Object.entries(LIMITS).map(([name, { label, spent, spell, step, absent }]) =>
    field(name, name === "max_cost_usd" ? "Max cost (USD)" : `Max ${label.toLowerCase()}`, {
      type: "number", min: step === 1 ? 1 : 0, step, value: proposed[name],
      placeholder: goal ? "Unchanged" : absent,
      hint: goal?.[name] && `${spell(goal[spent])} of ${spell(goal[name])} used`,
    }));
  return h("div.fields.limits", inputs, field("deadline", "Deadline", { type: "datetime-local", hint: goal?.deadline && `Now ${moment(goal.deadline)}` }));
}

export function spendAgainstLimits({ goal, batch }) {
  return h("div.spend", Object.entries(LIMITS).map(([name, { label, spent, spell }]) =>
    h("div", h("span", label), h("strong", name === "max_cost_usd" ? costOf(goal) : spell(goal[spent])),
      goal[name] ? [meter(label, goal[spent], goal[name]), h("small", `of ${spell(goal[name])}`)] : [h("span.meter"), h("small", batch && name === "max_cost_usd" ? "no limit of its own" : "no limit")])));
}
