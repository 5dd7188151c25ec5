// Loading, empty and failed, and the part of a page that goes through them.

import { href } from "../address.js";
import { ApiError, hasChanged } from "../api.js";
import { fill, h } from "../dom.js";
import { graph } from "../following.js";
import { withCode } from "./words.js";

const HEADINGS = {
  invalid: "That cannot be answered",
  forbidden: "That is not allowed",
  not_found: "Not found",
  no_graph: "There is no graph yet",
  misconfigured: "Mend this in the workspace's own files first",
  offline: "No connection",
};

/**
 * An element that shows what `load(signal)` resolves to, and does so again on `reload()`.
 * Only the newest load is ever shown. Until it is there, the last one stays, dimmed.
 * When a change of the graph alters an answer that it got, it loads again undimmed, as `load(signal, true)`.
 */
export function region(page, load, { follows = true } = {}) {
  const element = h("div.region", loading());
  let newest, signal, loaded;

  async function show(isFollowing) {
    newest?.abort();
    newest = new AbortController();
    const mine = (signal = AbortSignal.any([page.signal, newest.signal]));
    element.ariaBusy = String(!isFollowing);
    let content;
    try {
      content = await load(mine, isFollowing);
    } catch (error) {
      if (!mine.aborted && !(error instanceof ApiError)) reportError(error);
      content = failure(error, element.reload);
    }
    if (mine.aborted) return;
    element.ariaBusy = "false";
    const focused = document.activeElement;
    fill(element, content);
    // What stays is put in anew, which takes the focus from it.
    if (element.contains(focused)) focused.focus({ preventScroll: true });
    element.dispatchEvent(new Event("shown"));
  }

  async function follow() {
    const mine = signal;
    await loaded;
    if ((await hasChanged(mine)) && !mine.aborted) loaded = show(true);
  }

  if (follows) graph.addEventListener("changed", follow, { signal: page.signal });
  element.reload = () => (loaded = show(false));
  element.reload();
  return element;
}

export function loading(text = "Loading…") {
  return h("p.loading", { role: "status" }, h("span.spinner"), text);
}

export function empty(heading, ...advice) {
  return h("div.empty", h("h2", heading), h("p", advice.map(worded)));
}

export function failure(error, retry) {
  const wayOut = {
    no_graph: h("a.button", { href: href("") }, "Build it from the overview"),
    not_found: h("a.button", { href: href("search") }, "Search instead"),
  };
  return h(
    "div.empty",
    { role: "alert" },
    h("h2", HEADINGS[error.kind] ?? "Something went wrong"),
    h("p", withCode(error.message)),
    wayOut[error.kind] ?? (error.kind !== "invalid" && h("button", { onclick: retry }, "Try again")),
  );
}

/** `tone` is "info", "good", "warning" or "bad". */
export function notice(tone, message, ...actions) {
  return h(
    "div.notice",
    { class: tone, role: tone === "bad" && "alert" },
    h("p", [message].flat().map(worded)),
    actions,
  );
}

function worded(part) {
  return typeof part === "string" ? withCode(part) : part;
}
