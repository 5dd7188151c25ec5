// Starts the page, and shows the view that its URL names.

import { currentView, go, homeOf, href, workspace } from "./address.js";
import { events, idle, listWorkspaces, token } from "./api.js";
import { fill, h } from "./dom.js";
import { startFollowing } from "./following.js";
import { empty, failure } from "./parts/states.js";
import { applyTheme, shell } from "./shell.js";
import { decision } from "./views/decision.js";
import { decisions } from "./views/decisions.js";
import { documentView } from "./views/document.js";
import { documents } from "./views/documents.js";
import { entities } from "./views/entities.js";
import { entity } from "./views/entity.js";
import { tokenPrompt, unknownWorkspace } from "./views/entrance.js";
import { overview } from "./views/overview.js";
import { records } from "./views/records.js";
import { review } from "./views/review.js";
import { search } from "./views/search.js";
import { whatIf } from "./views/what-if.js";

/**
 * By path: the view, and the path of its section in the menu.
 * A view is given {signal, whyReadOnly, entitle}, and returns its elements. `signal` aborts when it is left.
 */
const VIEWS = new Map([
  ["", [overview, ""]],
  ["search", [search, "search"]],
  ["entities", [entities, "entities"]],
  ["entity", [entity, "entities"]],
  ["documents", [documents, "documents"]],
  ["document", [documentView, "documents"]],
  ["decisions", [decisions, "decisions"]],
  ["decision", [decision, "decisions"]],
  ["records", [records, "records"]],
  ["review", [review, "review"]],
  ["what-if", [whatIf, "what-if"]],
]);

let leaving = new AbortController();

async function start() {
  const { items } = await listWorkspaces();
  if (!workspace && items.length) return location.replace(homeOf(items[0].name));
  const chosen = items.find(({ name }) => name === workspace);
  if (!chosen) return fill(document.body, unknownWorkspace(items));
  startFollowing();
  const frame = shell(items, chosen);
  fill(document.body, frame.elements);
  history.scrollRestoration = "manual";
  addEventListener("popstate", (event) => show(frame, chosen.why_not, event.state?.scroll));
  addEventListener("click", followLink);
  show(frame, chosen.why_not);
}

async function show(frame, whyReadOnly, scroll = 0) {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [view, section] = VIEWS.get(currentView()) ?? [unknownView, null];
  const entitle = (title) => signal.aborted || (document.title = `${title} · ${workspace} · kg`);
  frame.enter(section);
  frame.main.focus({ preventScroll: true });
  fill(frame.main, view({ signal, whyReadOnly, entitle }));
  frame.main.querySelector("[autofocus]")?.focus();
  scrollTo(0, 0);
  if (!scroll) return;
  await idle();
  if (!signal.aborted) scrollTo(0, scroll);
}

function followLink(event) {
  const link = event.target.closest("a[href]");
  const isPlain = !(event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (!isPlain || !link?.getAttribute("href").startsWith(href(""))) return;
  event.preventDefault();
  go(link.getAttribute("href"));
}

function unknownView(page) {
  page.entitle("No such page");
  return empty("There is no such page", h("a", { href: href("") }, "Go to the overview"));
}

function askForToken() {
  leaving.abort();
  fill(document.body, tokenPrompt()).querySelector("input").focus();
  // A new link may be opened in another tab.
  addEventListener("storage", () => location.reload());
}

applyTheme();
token.takeFromLink();
addEventListener("hashchange", () => token.takeFromLink() && location.reload());
events.addEventListener("unauthorized", askForToken, { once: true });
start().catch((error) => {
  if (error.kind !== "unauthorized")
    fill(
      document.body,
      h(
        "main.entrance",
        failure(error, () => location.reload()),
      ),
    );
});
