// Chooses the page from the URL's fragment, and wires up the bar.

import { watchCluster } from "./alarms.js";
import { api, identity, may, signedIn, signOut } from "./api.js";
import { batchesPage } from "./batches.js";
import { boardPage } from "./board.js";
import { empty, fill, h } from "./dom.js";
import { submitGoal } from "./goals.js";
import { onKey, showShortcuts } from "./keys.js";
import { forgetTroubles } from "./link.js";
import { nodesPage } from "./nodes.js";
import { reviewPage } from "./review.js";
import { sessionPage } from "./session.js";
import { signInAgain, signInPage } from "./signin.js";

const THEME = "harness-theme";
const byID = (id) => document.getElementById(id);
const main = document.querySelector("main");
let leaving = new AbortController();
let watching = new AbortController();

function pageAt(path, params, signal) {
  if (!signedIn()) return signInPage(changeToken);
  if (path === "/") return boardPage(params, signal);
  if (path === "/nodes") return nodesPage(signal);
  if (path === "/batches") return batchesPage(signal);
  const batch = path.match(/^\/batch\/(.+)$/)?.[1];
  // Unlike decodeURIComponent, this takes a malformed escape as it is.
  if (batch) return boardPage(params, signal, new URLSearchParams(`id=${batch}`).get("id"));
  const [, id, review] = path.match(/^\/session\/(ses_[0-9a-f]{32})(\/review)?$/) ?? [];
  if (id) return review ? reviewPage(id, signal) : sessionPage(id, signal);
  return empty("No such page", h("a", { href: "#/" }, "Back to the fleet"));
}

function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog:not(.again)")) dialog.close();
}

/** The cluster is watched for as long as a token lasts, so that going to another page hides no outage. */
function changeToken() {
  watching.abort();
  watching = new AbortController();
  if (signedIn()) watchCluster(watching.signal);
  showPage();
}

function showPage() {
  leaving.abort();
  leaving = new AbortController();
  forgetTroubles();
  const [path, query] = (location.hash.slice(1) || "/").split("?");
  byID("bar").hidden = byID("alarms").hidden = !signedIn();
  drawIdentity();
  for (const link of document.querySelectorAll("#bar nav a")) link.ariaCurrent = link.hash === `#${path.replace(/^\/batch\/.*/, "/batches")}` ? "page" : null;
  fill(main, pageAt(path, new URLSearchParams(query), leaving.signal));
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function drawIdentity() {
  fill(byID("who"), identity && `${identity.name} · ${identity.role}`);
  byID("new-goal").hidden = !may("submit");
}

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem(THEME, root.dataset.theme);
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
byID("help").addEventListener("click", showShortcuts);
byID("theme").addEventListener("click", switchTheme);
byID("sign-out").addEventListener("click", signOut);
byID("new-goal").addEventListener("click", submitGoal);
addEventListener("keydown", (event) => signedIn() && onKey(event));
addEventListener("hashchange", () => {
  closeDialogs();
  showPage();
});
// A page in the back/forward cache would outlast a sign-out, so it is put there empty and comes back anew.
addEventListener("pagehide", () => (document.body.hidden = true));
addEventListener("pageshow", (event) => event.persisted && location.reload());
// Another token may have another role, so the page is made anew. Open dialogs stay.
api.addEventListener("refused", () => signInAgain(changeToken));
api.addEventListener("signedout", () => {
  fill(byID("toasts"));
  closeDialogs();
  changeToken();
});
history.scrollRestoration = "manual";
changeToken();
