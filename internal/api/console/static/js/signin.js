// The sign-in form.

import { signIn, signOut } from "./api.js";
import { form, openDialog } from "./dialog.js";
import { h, setTitle } from "./dom.js";

function tokenForm(spec, heading, done) {
  // With no name, the input is no part of anything that a browser submits.
  const input = h("input", { type: "password", required: true, autocomplete: "off", autofocus: true });
  return form(spec, [
    heading,
    h("label.field", h("span", "Token"), input,
      h("small", "Your own, or the node's: ", h("code", "HARNESS_RUN_TOKEN"), ", or the file ", h("code", "token"), " in its ", h("code", "session_dir"), ". Only this tab keeps it.")),
    h("button.primary", "Sign in"),
  ], async () => {
    await signIn(input.value.trim()).catch((error) => {
      throw error.status === 401 ? new Error("That is not this node's token.") : error;
    });
    done();
  });
}

export function signInPage(done) {
  setTitle("Sign in");
  return tokenForm("form.sign-in", [h("img", { src: "console/icon.svg", alt: "", width: 40, height: 40 }), h("h1", "Sign in to harness-node")], done);
}

/** Asks for another token over the page, so that whatever was being typed there is kept. */
export function signInAgain(done) {
  if (document.querySelector("dialog.again")) return;
  const reason = h("p.note", "The node no longer accepts your token: it was replaced or revoked. Enter another to go on where you were.");
  const dialog = openDialog("Sign in again", tokenForm("form", reason, () => dialog.close("signed in")), "again");
  dialog.addEventListener("close", () => (dialog.returnValue ? done() : signOut()));
}
