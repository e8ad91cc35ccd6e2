// The sign-in form.

import { signIn } from "./api.js";
import { form } from "./dialog.js";
import { h, setTitle } from "./dom.js";

export function signInPage(done) {
  // With no name, the input is no part of anything that a browser submits.
  const input = h("input", { type: "password", required: true, autocomplete: "off", autofocus: true });
  setTitle("Sign in");
  return form("form.sign-in", [
    h("img", { src: "console/icon.svg", alt: "", width: 40, height: 40 }),
    h("h1", "Sign in to harness-node"),
    h("label.field", h("span", "Token"), input,
      h("small", "The node's ", h("code", "HARNESS_RUN_TOKEN"), ", or the file ", h("code", "token"), " in its ", h("code", "session_dir"), ". Only this tab keeps it.")),
    h("button.primary", "Sign in"),
  ], async () => {
    await signIn(input.value.trim()).catch((error) => {
      throw error.status === 401 ? new Error("That is not this node's token.") : error;
    });
    done();
  });
}
