// The running nodes, and the models that this one is configured with.

import { get } from "./api.js";
import { empty, h, meter, redraw, setTitle } from "./dom.js";
import { poll } from "./link.js";
import { count, plural } from "./text.js";

const REFRESH_MS = 2000;

export function nodesPage(signal) {
  const [nodes, models] = [h("div", empty("Loading nodes…")), h("div")];
  const show = (element, path, draw) => async () => {
    const list = await get(path, signal);
    redraw(element, list, () => draw(list));
  };
  setTitle("Nodes");
  poll(show(nodes, "/node", nodesOf), REFRESH_MS, signal);
  poll(show(models, "/model", modelsOf), 30 * REFRESH_MS, signal);
  return h("div.page", nodes, models);
}

function nodesOf(nodes) {
  const held = nodes.reduce((total, node) => total + node.sessions, 0);
  return [
    h("div.headline", h("div", h("h1", `${plural(nodes.length, "node")} running`), h("p", `${plural(held, "session")} in memory`))),
    h("ul.nodes", nodes.map((node) => h("li.panel",
      h("h2", node.name, node.draining ? h("span.badge.paused", "Draining") : h("span.badge.achieved", "Ready")),
      h("p", h("strong", count(node.sessions)), ` of ${plural(node.capacity, "session")}`),
      meter("Sessions in memory", node.sessions, node.capacity),
      h("p.meta", h("code", node.id), h("span", node.version))))),
  ];
}

function modelsOf(models) {
  const cells = (model) => [
    h("code", model.name),
    model.roles.join(", "),
    model.window ? `${count(model.window)} (${model.window_source})` : "Unknown",
    model.compacts_at ? `${count(model.compacts_at)} (${model.compacts_for.replace("_", " ")})` : "On overflow",
    model.priced ? "Known" : "Unknown",
    model.error ? h("span.problem", model.error) : "Ready",
  ];
  return models.length > 0 && h("section.group", h("header", h("h2", "Models")), h("div.rows.table", h("table",
    h("thead", h("tr", ["Model", "Used as", "Window", "Compacts at", "Price", "State"].map((name) => h("th", name)))),
    h("tbody", models.map((model) => h("tr", cells(model).map((cell) => h("td", cell))))))));
}
