// What comes before a workspace: the prompt for a token, and the list of those that there are.

import { homeOf, workspace } from "../address.js";
import { token } from "../api.js";
import { h } from "../dom.js";
import { rows } from "../parts/layout.js";
import { notice } from "../parts/states.js";
import { withCode } from "../parts/words.js";

export function tokenPrompt() {
  return entrance(
    "This server needs a token",
    token.get() && notice("bad", "That token was not accepted. It may be mistyped, revoked or from an earlier start."),
    h("p", withCode("Open the link that `kg serve` printed when it started, which carries one.")),
    h("p", withCode("Or give one that its owner made with `kg token create`. It is kept until you close this tab.")),
    tokenForm(),
  );
}

export function unknownWorkspace(workspaces) {
  return entrance(
    `There is no workspace “${workspace}” here`,
    h("p", "You can open:"),
    rows(workspaces.map(({ name }) => h("a", { href: homeOf(name) }, name))),
    token.get() && [h("p", "A token opens one workspace. Give another to open this one."), tokenForm()],
  );
}

function entrance(title, ...content) {
  const logo = h("img", { src: "/static/icon.svg", alt: "", width: 40, height: 40 });
  return h("main.entrance", h("section.card", logo, h("h1", title), content));
}

function tokenForm() {
  // Anything else could not be sent in a header.
  const input = h("input", { type: "password", required: true, pattern: " *[!-~]+ *", autocomplete: "off" });
  function onsubmit(event) {
    event.preventDefault();
    token.set(input.value.trim());
    location.reload();
  }
  return h("form.filters", { onsubmit }, h("label.field.wide", h("span", "Token"), input), h("button.primary", "Open"));
}
