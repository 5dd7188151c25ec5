// What is around every view: the menu, the workspace, the server's notes, and whether the graph is catching up.

import { go, homeOf, href, workspace } from "./address.js";
import { caughtUp, events, get, token } from "./api.js";
import { assign, fill, h, isTyping } from "./dom.js";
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

export function shell(workspaces, whyReadOnly) {
  const main = h("main", { tabindex: -1 });
  const notes = h("div.notes", { role: "status" });
  const activity = h("div.activity", { role: "status" });
  const waiting = h("span.count");
  const links = SECTIONS.map(([view, label, picture]) =>
    h("a", { href: href(view) }, icon(picture), label, view === "review" && waiting),
  );
  const said = new Set();
  let latest;
  let isWatching = false;
  let isBehind = false;

  function say(message) {
    if (!said.has(message)) notes.append(notice("warning", message));
    said.add(message);
  }

  function unsay() {
    said.clear();
    fill(notes);
  }

  async function recount() {
    // The view reports a server that is down; the menu only goes without its number.
    const mine = (latest = get("overview").catch(() => null));
    const found = await mine;
    if (!found || mine !== latest) return;
    const total = found.to_review.decisions + found.to_review.merges + found.to_review.possible;
    fill(waiting, total > 0 && number(total));
    if (!found.graph.done) watch();
  }

  // One wait at a time, since a browser has only six connections to a server.
  async function watch() {
    isBehind = true;
    if (isWatching) return;
    isWatching = true;
    fill(activity, h("span.spinner"), "Updating the graph…");
    let problem;
    while (isBehind) {
      isBehind = false;
      problem = await caughtUp().catch((error) => error.message);
    }
    isWatching = false;
    fill(activity);
    unsay();
    if (problem) say(problem);
    recount();
  }

  function enter(section) {
    unsay();
    links.forEach((link, n) => assign(link, { "aria-current": SECTIONS[n][0] === section ? "page" : null }));
  }

  // While the graph catches up, each answer says that it is behind, which would make the page jump at every review.
  events.addEventListener("notes", (event) => isWatching || event.detail.forEach(say));
  events.addEventListener("written", () => {
    recount();
    watch();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || isTyping(event)) return;
    event.preventDefault();
    go(href("search"));
  });
  recount();

  const side = h(
    "header.side",
    h("div.brand", h("img", { src: "/static/icon.svg", alt: "kg", width: 28, height: 28 }), picker(workspaces)),
    h("nav", { "aria-label": "Views" }, links),
    h(
      "div.tools",
      whyReadOnly && h("span.tag", { title: whyReadOnly }, "Read-only"),
      token.get() && h("button.quiet.small", { onclick: forgetToken }, "Forget token"),
      h("button.quiet.small", { onclick: switchTheme, "aria-label": "Switch between light and dark" }, icon("theme")),
    ),
  );
  const skip = h("button.skip", { onclick: () => main.focus() }, "Skip to the content");
  return { elements: [skip, side, h("div.content", notes, main), activity], main, enter, glance: () => latest };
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
