// What is around every view: the menu, the workspace, the server's notes, and whether the graph is catching up.

import { go, homeOf, href, workspace } from "./address.js";
import { events, token } from "./api.js";
import { assign, fill, h, isTyping } from "./dom.js";
import { glance, graph } from "./following.js";
import { icon } from "./parts/icons.js";
import { notice } from "./parts/states.js";
import { number } from "./parts/words.js";

const SECTIONS = [
  ["", "Overview", "overview"],
  ["search", "Search", "search"],
  ["entities", "Entities", "graph"],
  ["documents", "Documents", "document"],
  ["decisions", "Decisions", "shield"],
  ["records", "Tasks and events", "task"],
  ["review", "Review", "inbox"],
  ["what-if", "What if", "sliders"],
];
const THEME = "kg.theme";

export function shell(workspaces, { why_not: whyReadOnly, readers }) {
  const main = h("main", { tabindex: -1 });
  const notes = h("div.notes", { role: "status" });
  const activity = h("div.activity", { role: "status" });
  const waiting = h("span.count");
  const links = SECTIONS.map(([view, label, picture]) =>
    h("a", { href: href(view) }, icon(picture), label, view === "review" && waiting),
  );
  const said = new Set();
  let isUpdating = false;

  function say(message) {
    if (!said.has(message)) notes.append(notice("warning", message));
    said.add(message);
  }

  function unsay() {
    said.clear();
    fill(notes);
  }

  function enter(section) {
    unsay();
    links.forEach((link, n) => assign(link, { "aria-current": SECTIONS[n][0] === section ? "page" : null }));
  }

  // While the graph catches up, each answer says that it is behind, which would make the page jump at every review.
  events.addEventListener("notes", (event) => isUpdating || event.detail.forEach(say));
  graph.addEventListener("updating", ({ detail }) => {
    isUpdating = detail;
    fill(activity, isUpdating && [h("span.spinner"), "Updating the graph…"]);
  });
  // The view asks again, and is told again what still holds.
  graph.addEventListener("changed", unsay);
  graph.addEventListener("problem", (event) => say(event.detail));
  glance(({ to_review = {} }) => {
    const total = Object.values(to_review).reduce((sum, count) => sum + count, 0);
    fill(waiting, total > 0 && number(total));
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || isTyping(event)) return;
    event.preventDefault();
    go(href("search"));
  });

  const side = h(
    "header.side",
    h("div.brand", h("img", { src: "/static/icon.svg", alt: "kg", width: 28, height: 28 }), picker(workspaces)),
    h("nav", { "aria-label": "Views" }, links),
    h(
      "div.tools",
      readers?.length > 0 && h("small.readers", `Reading as ${readers.join(", ")}`),
      whyReadOnly && h("span.tag", { title: whyReadOnly }, "Read-only"),
      token.get() && h("button.quiet.small", { onclick: forgetToken }, "Forget token"),
      h("button.quiet.small", { onclick: switchTheme, "aria-label": "Switch between light and dark" }, icon("theme")),
    ),
  );
  const skip = h("button.skip", { onclick: () => main.focus() }, "Skip to the content");
  return { elements: [skip, side, h("div.content", notes, main), activity], main, enter };
}

function picker(workspaces) {
  if (workspaces.length === 1) return h("strong", workspace);
  function onchange({ target }) {
    location.assign(homeOf(target.value));
    // Back may restore this page as it was left.
    target.value = workspace;
  }
  const options = workspaces.map(({ name }) => h("option", { value: name, selected: name === workspace }, name));
  return h("select", { "aria-label": "Workspace", onchange }, options);
}

/** The drafts go with it, as the next token may be someone else's. */
function forgetToken() {
  sessionStorage.clear();
  token.forget();
  location.assign("/");
}

export function applyTheme() {
  assign(document.documentElement, { "data-theme": localStorage.getItem(THEME) });
}

/** Switching back to the system's theme follows the system again. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(THEME) ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, next);
  applyTheme();
}
