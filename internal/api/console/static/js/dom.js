// Builds elements. A string only ever becomes a text node.

import { showControls } from "./text.js";

/** h("a.row.open", {href, onclick}, ...children). The attributes are optional, and false ones are left out. */
export function h(spec, ...rest) {
  return build((tag) => document.createElement(tag), spec, rest);
}

export function svg(spec, ...rest) {
  return build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), spec, rest);
}

function build(create, spec, children) {
  const [tag, ...classes] = spec.split(".");
  const element = create(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (absent(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

const absent = (value) => value === undefined || value === null || value === false;

/** Replaces an element's children. Arrays are flattened, and absent children are skipped. */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (!absent(child) && child !== "") element.append(child instanceof Node ? child : showControls(String(child)));
  }
  return element;
}

const drawn = new WeakMap();

/** Fills an element only if what it shows has changed, and keeps the keyboard's place in it. */
export function redraw(element, shown, draw) {
  const version = JSON.stringify(shown);
  if (drawn.get(element) === version) return element;
  drawn.set(element, version);
  const focused = element.contains(document.activeElement) && document.activeElement;
  fill(element, draw());
  if (focused) {
    const same = (control) => nameOf(control) === nameOf(focused);
    [...element.querySelectorAll("a, button, [tabindex]")].find(same)?.focus({ preventScroll: true });
  }
  return element;
}

const nameOf = (control) => control.dataset.name ?? control.textContent;

/** Makes these the children of parent, and leaves alone those that are in place, with their focus and selection. */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of Array.from(parent.children)) if (!wanted.has(child)) child.remove();
  children.forEach((child, i) => {
    if (parent.children[i] !== child) parent.insertBefore(child, parent.children[i] ?? null);
  });
}

export const button = (label, onclick, kind) => h(kind ? `button.${kind}` : "button", { type: "button", onclick }, label);

export const empty = (title, ...rest) => h("div.empty", h("h2", title), rest);

export const panel = (title, ...rest) => h("section.panel", h("h2", title), rest);

/** Pairs of a name and a value. Those without a value are left out. */
export const factList = (facts) => h("dl.facts", facts.map(([name, value]) => value && [h("dt", name), h("dd", value)]));

/** A titled table. Each cell knows its column, so that a narrow screen can stack them. */
export function table(title, columns, rows) {
  return h("section.group", { "aria-label": title }, h("header", h("h2", title)), h("div.rows.table.stacks", h("table",
    h("thead", h("tr", columns.map((name) => h("th", name)))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell, i) => h("td", { "data-column": columns[i] }, h("div", cell)))))))));
}

/** A bar that is filled to used out of limit, and warns as it nears the end. */
export function meter(label, used, limit) {
  const share = Math.min(used / limit, 1);
  return h(share >= 0.9 ? "span.meter.full" : "span.meter", {
    role: "meter", "aria-label": label, "aria-valuenow": Math.round(share * 100), "--share": share,
  });
}

export function setTitle(title) {
  document.title = `${showControls(title)} · harness-node`;
}
