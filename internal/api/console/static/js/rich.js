// Markdown and coloured output. The libraries only parse: their tokens become elements here, and never markup.

import Anser from "../lib/anser/anser.js";
import { Lexer } from "../lib/marked/marked.js";
import { h } from "./dom.js";

// Parsing can take quadratic time, so a longer text is shown as it was written.
const MAX_MARKDOWN = 20_000;

const inside = (token) => token.tokens.map(elementOf);
const wrap = (spec) => (token) => h(spec, inside(token));
const rowOf = (tag, cells) => h("tr", cells.map(wrap(tag)));
// A link is not followed and an image is not loaded, since a model chose the address. It is shown instead.
const reference = (token) => [inside(token), token.text !== token.href && h("span.note", ` (${token.href})`)];

const ELEMENTS = {
  space: () => null,
  paragraph: wrap("p"),
  heading: wrap("h4"),
  blockquote: wrap("blockquote"),
  strong: wrap("strong"),
  em: wrap("em"),
  del: wrap("s"),
  br: () => h("br"),
  hr: () => h("hr"),
  code: ({ text }) => h("pre", text),
  codespan: ({ text }) => h("code", text),
  escape: ({ text }) => text,
  text: (token) => (token.tokens ? inside(token) : token.raw),
  list: ({ ordered, start, items }) => h(ordered ? "ol" : "ul", { start: ordered && start }, items.map(wrap("li"))),
  table: ({ header, rows }) => h("div.table", h("table", rowOf("th", header), rows.map((row) => rowOf("td", row)))),
  link: reference,
  image: reference,
};

/** Whatever has no element, such as HTML, stays the text that it was. */
const elementOf = (token) => (Object.hasOwn(ELEMENTS, token.type) ? ELEMENTS[token.type](token) : token.raw);

export function markdown(text) {
  try {
    if (text.length <= MAX_MARKDOWN) return h("div.prose.markdown", Lexer.lex(text).map(elementOf));
  } catch {
    // Nesting can be deep enough to exhaust the stack.
  }
  return h("p.prose", text);
}

const spansOf = (text) => Anser.ansiToJson(text, { use_classes: true, remove_empty: true });

/** Only hues that can be read in both themes are drawn, so that output cannot hide a part of itself. */
export function coloured(text) {
  return spansOf(text).map(({ content, fg, decorations }) => {
    const hue = fg?.match(/red|green|yellow|blue|magenta|cyan/)?.[0];
    const tag = decorations.includes("bold") ? "b" : "span";
    return h(hue ? `${tag}.ansi-${hue}` : tag, content);
  });
}

export const uncoloured = (text) => spansOf(text).map((span) => span.content).join("");
