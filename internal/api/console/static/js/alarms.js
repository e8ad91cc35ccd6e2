// What is wrong with the cluster, on every page. These polls also notice first when the page's own node is gone.

import { get } from "./api.js";
import { h, redraw } from "./dom.js";
import { poll, setAlarmed } from "./link.js";
import { moment } from "./text.js";

const REFRESH_MS = 2000;
// The node answers from memory, so a longer silence means that it is frozen or out of reach.
const PATIENCE_MS = 4000;

export const allNodes = (signal) => get("/node?down=true", signal, PATIENCE_MS);

/** What is wrong with a node, in a sentence, if anything is. */
export const troubleOf = ({ down_since: since, trouble }) => (since ? `Down since ${moment(since)}.` : trouble?.detail);

export function watchCluster(signal) {
  poll(async () => {
    const troubled = (await allNodes(signal)).filter(troubleOf);
    const alarms = [...Map.groupBy(troubled, troubleOf)].map(([trouble, nodes]) => [nodes.map((node) => node.name).join(", "), trouble]);
    redraw(document.getElementById("alarms"), alarms, () => alarms.map(([names, trouble]) => h("p", h("a", { href: "#/nodes" }, `Node ${names}`), `: ${trouble}`)));
    setAlarmed(alarms.length > 0);
  }, REFRESH_MS, signal);
}
