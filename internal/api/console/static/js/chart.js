// The size of the context against the window, call by call, with each compaction marked.

import { compare, shrinkage } from "./compare.js";
import { fill, h, svg } from "./dom.js";
import { count, short } from "./text.js";

const [WIDTH, HEIGHT] = [420, 190];
const PLOT = { left: 38, right: WIDTH - 10, top: 20, bottom: HEIGHT - 20 };
// With more marks than this there is no room for their numbers.
const MAX_NUMBERED = 14;

/** Draws a Timeline's points. A click on the line calls reveal with the seq there. */
export function chart(points, window, reveal) {
  if (points.length === 0) return h("p.note", "The chart starts with the model's first reply.");
  const { placed, y, top, calls } = place(points, window);
  const line = path(placed, (point) => point.y);
  const marks = placed.filter((point) => point.compaction);
  const last = placed.at(-1);
  const readout = h("figcaption", marks.length ? "Choose a mark to see a summary beside what it replaced." : "No compaction yet.");
  return h("figure.chart", svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "group", "aria-label": `Context size over ${count(calls)} replies` },
    [0, top / 2, top].map((tokens) => [
      svg("line.grid", { x1: PLOT.left, x2: PLOT.right, y1: y(tokens), y2: y(tokens) }),
      svg("text.end", { x: PLOT.left - 7, y: y(tokens) + 3.5 }, short(tokens)),
    ]),
    svg("text", { x: PLOT.left, y: HEIGHT - 4 }, "reply 1"),
    svg("text.end", { x: PLOT.right, y: HEIGHT - 4 }, count(calls)),
    svg("path.area", { d: `${line}V${PLOT.bottom}H${placed[0].x}Z` }),
    svg("path.line", { d: line }),
    window > 0 && [
      svg("path.window", { d: `${path(placed, (point) => y(point.window || window))}H${PLOT.right}` }),
      svg("text.end.limit", { x: PLOT.right, y: y(last.window || window) - 6 }, "window"),
    ],
    svg("circle.now", { cx: last.x, cy: last.y, r: 3.5 }),
    probe(placed, readout, reveal),
    marks.map((point) => mark(point, y(point.compaction.event.tokens_after), marks.length <= MAX_NUMBERED)),
  ), readout);
}

/** Gives each point its place. A compaction lies between two replies, and takes no width. */
function place(points, window) {
  const top = points.reduce((most, point) => Math.max(most, point.tokens, point.window), window);
  const y = (tokens) => PLOT.bottom - (tokens / top) * (PLOT.bottom - PLOT.top);
  let calls = 0;
  const stepped = points.map((point) => ({ ...point, step: point.compaction || point.folded ? calls + 0.5 : ++calls }));
  const span = Math.max(stepped.at(-1).step - 1, 1);
  const x = (step) => PLOT.left + (Math.max(step - 1, 0) / span) * (PLOT.right - PLOT.left);
  return { placed: stepped.map((point) => ({ ...point, x: x(point.step), y: y(point.tokens) })), y, top, calls };
}

const path = (placed, y) => `M${placed.map((point) => `${point.x.toFixed(1)} ${y(point).toFixed(1)}`).join("L")}`;

function mark({ x, y, compaction }, after, numbered) {
  const label = `Compaction ${compaction.number}: ${shrinkage(compaction)}`;
  const onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    compare(compaction);
  };
  return svg("g.mark", { role: "button", tabindex: 0, "aria-label": label, "data-name": label, onclick: () => compare(compaction), onkeydown },
    svg("title", label),
    svg("line", { x1: x, x2: x, y1: y, y2: after }),
    svg("circle", { cx: x, cy: y, r: numbered ? 8 : 4 }),
    numbered && svg("text", { x, y: y + 3.5 }, compaction.number));
}

/** A layer that reads out the point under the pointer. */
function probe(placed, readout, reveal) {
  const resting = readout.textContent;
  const cursor = svg("line.cursor", { y1: PLOT.top, y2: PLOT.bottom });
  const nearest = ({ clientX, currentTarget }) => {
    const box = currentTarget.ownerSVGElement.getBoundingClientRect();
    const x = ((clientX - box.left) / box.width) * WIDTH;
    return placed.reduce((best, point) => (Math.abs(point.x - x) < Math.abs(best.x - x) ? point : best));
  };
  const onpointermove = (event) => {
    const point = nearest(event);
    cursor.setAttribute("transform", `translate(${point.x})`);
    fill(readout, `Event ${count(point.seq)}: ${count(point.tokens)} tokens. Click to go there.`);
  };
  return svg("g.probe", { onpointermove, onpointerleave: () => fill(readout, resting), onclick: (event) => reveal(nearest(event).seq) },
    cursor, svg("rect", { x: PLOT.left, y: 0, width: PLOT.right - PLOT.left, height: PLOT.bottom }));
}
