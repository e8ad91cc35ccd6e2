// The nodes, and the models that this one is configured with.

import { allNodes, halted, troubleOf } from "./alarms.js";
import { get } from "./api.js";
import { empty, h, meter, redraw, setTitle, table } from "./dom.js";
import { poll } from "./link.js";
import { capital, count, moment, plural } from "./text.js";

const REFRESH_MS = 2000;

export function nodesPage(signal) {
  const [nodes, models] = [h("div", empty("Loading nodes…")), h("div")];
  const show = (element, read, draw) => async () => {
    const list = await read();
    redraw(element, list, () => draw(list));
  };
  setTitle("Nodes");
  poll(show(nodes, () => allNodes(signal), nodesOf), REFRESH_MS, signal);
  poll(show(models, () => get("/model", signal), modelsOf), 2 * REFRESH_MS, signal);
  return h("div.page", nodes, models);
}

function nodesOf(nodes) {
  const running = nodes.filter((node) => !node.down_since);
  const down = nodes.length - running.length;
  const working = running.filter((node) => !halted(node)).reduce((total, node) => total + node.sessions, 0);
  return [
    h("div.headline", h("div", h(nodes.some(troubleOf) ? "h1.problem" : "h1", `${plural(running.length, "node")} running${down ? `, ${count(down)} down` : ""}`), h("p", `${plural(working, "session")} at work`))),
    h("ul.nodes", nodes.map((node) => h("li.panel",
      h("h2", node.name, badgeOf(node)),
      h("p.problem", troubleOf(node)),
      !halted(node) && [
        h("p", h("strong", count(node.sessions)), ` of ${plural(node.capacity, "session")}`),
        meter("Sessions at work", node.sessions, node.capacity),
      ],
      h("p.meta", h("code", node.id), h("span", node.version))))),
  ];
}

function badgeOf({ down_since: down, trouble, draining }) {
  if (down) return h("span.badge.failed", "Down");
  if (trouble) return h("span.badge.failed", capital(trouble.kind.replaceAll("_", " ")));
  return draining ? h("span.badge.paused", "Draining") : h("span.badge.achieved", "Ready");
}

function stateOf({ error, failure, failed_at: time }) {
  if (error) return h("span.problem", error);
  return failure ? h("span.problem", `Its last call failed at ${moment(time)}: ${failure}`) : "No failure";
}

function modelsOf(models) {
  const cells = (model) => [
    h("code", model.name),
    h("code", model.roles.join(", ")),
    model.window ? `${count(model.window)} (${model.window_source})` : "Unknown",
    model.compacts_at ? `${count(model.compacts_at)} (${model.compacts_for.replace("_", " ")})` : "On overflow",
    model.priced ? "Known" : "Unknown",
    stateOf(model),
  ];
  return models.length > 0 && table("Models", ["Model", "Settings", "Window", "Compacts at", "Price", "State"], models.map(cells));
}
