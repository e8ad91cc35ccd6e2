// What is wrong with the cluster, on every page. These polls also notice first when the page's own node is gone.

import { get } from "./api.js";
import { h, redraw } from "./dom.js";
import { poll, setAlarm } from "./link.js";
import { capital, moment } from "./text.js";

const REFRESH_MS = 2000;
// The node answers from memory, so a longer silence means that it is frozen or out of reach.
const PATIENCE_MS = 4000;

export const allNodes = (signal) => get("/node?down=true", signal, PATIENCE_MS);

/** What is wrong with a node, in a sentence, if anything is. */
export const troubleOf = ({ down_since: since, trouble }) => (since ? `Down since ${moment(since)}.` : trouble && capital(trouble.detail));

/** Whether a node can record nothing, whatever it was last known to work on. */
export const halted = ({ down_since: since, trouble }) => Boolean(since) || ["no_quorum", "unreachable"].includes(trouble?.kind);

export function watchCluster(signal) {
  poll(async () => {
    const nodes = await allNodes(signal);
    const troubled = nodes.filter(troubleOf);
    const alarms = [...Map.groupBy(troubled, troubleOf)].map(([trouble, same]) => [same.map((node) => node.name).join(", "), trouble]);
    redraw(document.getElementById("alarms"), alarms, () => alarms.map(([names, trouble]) => h("p", h("a", { href: "#/nodes" }, `Node ${names}`), `: ${trouble}`)));
    const halts = nodes.length > 0 && nodes.every(halted);
    setAlarm(alarms.length > 0 ? { title: halts ? "No work can go on" : "The cluster needs attention", halts } : undefined);
  }, REFRESH_MS, signal);
}
