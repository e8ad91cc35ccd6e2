// Dialogs, forms and passing notices.

import { newKey } from "./api.js";
import { button, fill, h } from "./dom.js";

const TOAST_MS = 5000;
// Longer than a double click, so that the press which opened a dialog cannot also confirm it.
const SECOND_THOUGHT_MS = 800;

/** Shows an outcome. A text passes, and a {warning} stays until it is dismissed. */
export function toast(outcome) {
  const { warning } = outcome;
  const element = warning ? h("p.toast.paused", warning, button("Dismiss", () => element.remove(), "quiet")) : h("p.toast.achieved", outcome);
  document.getElementById("toasts").append(element);
  if (!warning) setTimeout(() => element.remove(), TOAST_MS);
}

export const toastFailure = (error) => toast({ warning: error.message });

export function openDialog(title, content, kind = "plain") {
  const dialog = h(`dialog.${kind}`, { "aria-label": title, onclose: () => dialog.remove() },
    h("header", h("h2", title), button("Close", () => dialog.close(), "quiet")), content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** A labelled input. Its other options are attributes. */
export function field(name, label, { hint, rows, ...attributes } = {}) {
  const input = h(rows ? "textarea" : "input", { name, rows, autocomplete: "off", spellcheck: "false", ...attributes });
  if (rows) input.value = attributes.value ?? "";
  return h("label.field", h("span", label), input, hint ? h("small", hint) : null);
}

/** The fields that are filled in, as the API wants them. */
function valuesOf(form) {
  const filled = [...form.elements].filter((input) => input.name && input.value.trim() !== "");
  return Object.fromEntries(filled.map((input) => [input.name, valueOf(input)]));
}

function valueOf({ name, type, value, checked, dataset }) {
  if (type === "number") return Number(value);
  if (type === "checkbox") return checked || undefined;
  if (type === "datetime-local") return new Date(value).toISOString();
  if (dataset.kind === "lines") return value.split("\n").map((line) => line.trim()).filter(Boolean);
  if (dataset.kind !== "json") return value;
  try {
    return JSON.parse(value);
  } catch {
    throw new Error(`${name}: must be JSON`);
  }
}

/**
 * A form that calls send(values, key) once at a time, and keeps what was typed if that fails.
 * The idempotency key lasts until the input changes or is accepted.
 */
export function form(spec, content, send) {
  const problem = h("p.problem", { role: "alert" });
  let key = newKey();
  const element = h(spec, { oninput: () => (key = newKey()), onsubmit, onkeydown }, content, problem);

  function onkeydown(event) {
    if (event.key !== "Enter") return;
    // The Enter that opened a dialog, if it is held, must not also confirm it.
    if (event.repeat) event.preventDefault();
    else if (event.ctrlKey || event.metaKey) element.querySelector("button:not([type])").click();
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    fill(problem);
    try {
      await send(valuesOf(element), key);
      key = newKey();
    } catch (error) {
      fill(problem, error.message).scrollIntoView({ block: "nearest" });
    }
    element.ariaBusy = null;
  }
  return element;
}

/**
 * A form in a dialog, which closes once send has succeeded. What send returns is shown as a notice, and so is its
 * failure if the dialog was closed meanwhile. At first, the form can be sent only if something is typed in it.
 */
export function ask({ title, content, verb, kind = "primary", send }) {
  const [cancel, confirm] = [button("Cancel", () => dialog.close()), h(`button.${kind}`, { disabled: true }, verb)];
  const dialog = openDialog(title, form("form", [content, h("footer", cancel, confirm)], async (values, key) => {
    cancel.disabled = true; // what has been sent cannot be called back
    try {
      toast(await send(values, key));
      dialog.close();
    } catch (error) {
      if (dialog.open) throw error;
      toast({ warning: `${verb} failed: ${error.message}` });
    } finally {
      cancel.disabled = false;
    }
  }));
  const allow = () => (confirm.disabled = false);
  setTimeout(allow, SECOND_THOUGHT_MS);
  dialog.addEventListener("input", allow);
  const first = ["[data-first]", "input[value]", "input, textarea, footer button"].map((selector) => dialog.querySelector(selector)).find(Boolean);
  first.select?.();
  // A long call under approval is read from its start.
  first.focus({ preventScroll: true });
  dialog.scrollTop = 0;
}
