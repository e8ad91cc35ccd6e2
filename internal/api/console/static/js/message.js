// The parts of a message.

import { argumentsOf, gist } from "./call.js";
import { button, fill, h } from "./dom.js";
import { coloured, markdown, uncoloured } from "./rich.js";
import { clip, count, ending, plural } from "./text.js";

const SHOWN_CHARACTERS = 6000;
const PICTURES = new Set(["image/png", "image/jpeg", "image/gif", "image/webp"]);

export function speakerOf({ role, origin, summary }) {
  if (summary) return "Earlier summary";
  if (role !== "user") return role === "tool" ? "Result" : "Agent";
  return { goal: "Goal loop", runtime: "Runtime" }[origin] ?? "Operator";
}

/** Text of any length. The end of a long one is laid out only on request. */
export function passage(spec, text, draw = (plain) => plain) {
  const element = h(spec, draw(clip(text, SHOWN_CHARACTERS)));
  if (text.length > SHOWN_CHARACTERS) element.append(button(`Show all ${count(text.length)} characters`, () => fill(element, draw(text)), "quiet"));
  return element;
}

export const lastWords = (output) => ending(uncoloured(output.slice(-SHOWN_CHARACTERS)));

/** A disclosure whose content is built when it opens. */
export function disclosure(spec, summary, content) {
  const body = h("div");
  const element = h(spec, { ontoggle: () => fill(body, element.open && content()) }, h("summary", summary), body);
  return element;
}

/** Draws one part. Given the results so far, a call shows its own. Only a model's own words are read as Markdown. */
export function partOf(part, results, byModel) {
  switch (part.type) {
    case "text":
      return byModel ? passage("div", part.text ?? "", markdown) : passage("p.prose", part.text ?? "");
    case "reasoning":
      return part.text && disclosure("details.aside", ["Reasoning", h("span", clip(part.text, 200))], () => passage("p.prose", part.text));
    case "tool_call":
      return callOf(part, results?.filter((result) => result.call_id === part.call_id));
    case "tool_result":
      return passage(part.is_error ? "pre.output.error" : "pre.output", part.content ?? "(no output)", coloured);
    case "blob":
      if (!PICTURES.has(part.media_type)) return h("p.note", `An attachment of type ${part.media_type}`);
      return h("img", { src: `data:${part.media_type};base64,${part.data}`, alt: "An image in the conversation" });
    default:
      return null;
  }
}

function callOf(call, results) {
  const summary = [gist(call.name, call.arguments), results && outcomeOf(results[0])];
  return disclosure("details.call", summary, () => [argumentsOf(call.arguments), results?.map((result) => partOf(result))]);
}

function outcomeOf(result) {
  if (!result) return h("span.outcome", "no result yet");
  const text = result.content?.trimEnd() ?? "";
  const lines = text ? text.split("\n").length : 0;
  return [
    h(result.is_error ? "span.outcome.failed" : "span.outcome", result.is_error ? "error" : plural(lines, "line")),
    text && h("samp", lastWords(text)),
  ];
}
