// Keyboard shortcuts. None of them sends a command.

import { may } from "./api.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { submitGoal } from "./goals.js";

const focus = (selector) => () => document.querySelector(selector)?.focus();

const SHORTCUTS = {
  "/": ["Search the fleet", focus(".search")],
  j: ["Next session", () => moveRow(1)],
  k: ["Previous session", () => moveRow(-1)],
  f: ["Go to the fleet", () => (location.hash = "#/")],
  b: ["Go to the batches", () => (location.hash = "#/batches")],
  n: ["New goal", () => may("submit") && submitGoal()],
  s: ["Steer the session", focus(".composer textarea")],
  "?": ["This list", showShortcuts],
};

function moveRow(step) {
  const rows = [...document.querySelectorAll(".row")];
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  rows[Math.max(at + step, 0)]?.querySelector(".title").focus();
}

export function showShortcuts() {
  const keys = [...Object.entries(SHORTCUTS), ["Ctrl Enter", ["Send a form"]], ["Esc", ["Close a dialog, or leave a field"]]];
  openDialog("Shortcuts", h("dl.facts", keys.map(([key, [meaning]]) => [h("dt", h("kbd", key)), h("dd", meaning)])));
}

export function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key !== "Escape") return;
    // The browser would empty a search box, and say nothing of it once the box has lost the focus.
    event.preventDefault();
    document.querySelector("main").focus({ preventScroll: true });
  } else if (Object.hasOwn(SHORTCUTS, event.key)) {
    event.preventDefault();
    SHORTCUTS[event.key][1]();
  }
}
