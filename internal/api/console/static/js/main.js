// Chooses the page from the URL's fragment, and wires up the bar.

import { api, signedIn, signOut } from "./api.js";
import { boardPage } from "./board.js";
import { submitGoal } from "./commands.js";
import { empty, fill, h } from "./dom.js";
import { onKey, showShortcuts } from "./keys.js";
import { forgetTroubles } from "./link.js";
import { nodesPage } from "./nodes.js";
import { sessionPage } from "./session.js";
import { signInPage } from "./signin.js";

const THEME = "harness-theme";
const byID = (id) => document.getElementById(id);
const main = document.querySelector("main");
let leaving = new AbortController();

function pageAt(path, params, signal) {
  if (!signedIn()) return signInPage(route);
  if (path === "/") return boardPage(params, signal);
  if (path === "/nodes") return nodesPage(signal);
  const id = path.match(/^\/session\/(ses_[0-9a-f]{32})$/)?.[1];
  return id ? sessionPage(id, signal) : empty("No such page", h("a", { href: "#/" }, "Back to the fleet"));
}

function route() {
  leaving.abort();
  leaving = new AbortController();
  forgetTroubles();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const [path, query] = (location.hash.slice(1) || "/").split("?");
  byID("bar").hidden = !signedIn();
  byID("outage").hidden = true;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${path}` ? "page" : null;
  fill(main, pageAt(path, new URLSearchParams(query), leaving.signal));
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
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
addEventListener("hashchange", route);
api.addEventListener("signedout", route);
route();
