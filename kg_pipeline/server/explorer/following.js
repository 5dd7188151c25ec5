// Keeping up with the graph, whether this page has written to it, or a terminal, or someone else.

import { caughtUp, events, get } from "./api.js";

/** In milliseconds. A large workspace is asked less often, so that a tab takes a tenth of the server at most. */
const [SHORTEST, LONGEST, SHARE] = [2000, 30_000, 10];

/** Tells that it has "changed", whether it is "updating", and of a "problem" that the overview does not list. */
export const graph = new EventTarget();

let latest, seen, timer;
let [isWatching, isBehind] = [false, false];

export function startFollowing() {
  const ended = new AbortController();
  const { signal } = ended;
  events.addEventListener("unauthorized", () => ended.abort());
  events.addEventListener("written", () => (look(), watch()), { signal });
  graph.addEventListener("due", () => document.hidden || look(), { signal });
  document.addEventListener("visibilitychange", () => tell("due"));
  look();
}

/** Calls `use` with the overview, now and after each change, until the signal aborts. It gets {} if there is none. */
export function glance(use, signal = undefined) {
  const pass = () => latest.then((found) => signal?.aborted || use(found ?? {}));
  graph.addEventListener("changed", pass, { signal });
  pass();
}

async function look() {
  clearTimeout(timer);
  const started = performance.now();
  // A view reports a server that is down.
  const mine = (latest = get("overview").catch(() => null));
  const found = await mine;
  if (mine !== latest) return found;
  timer = setTimeout(tell, Math.min(Math.max(SHORTEST, SHARE * (performance.now() - started)), LONGEST), "due");
  const state = found && JSON.stringify({ ...found, graph: null });
  if (found && seen !== undefined && state !== seen) tell("changed");
  seen = state;
  if (found && !found.graph.done && !isWatching) watch();
  return found;
}

// One wait at a time, since a browser has only six connections to a server.
async function watch() {
  isBehind = true;
  if (isWatching) return;
  tell("updating", (isWatching = true));
  let problem;
  while (isBehind) {
    isBehind = false;
    problem = await caughtUp().catch((error) => error.message);
  }
  tell("updating", (isWatching = false));
  // Times are in whole seconds, so a write may leave the overview as it was.
  seen = null;
  const found = await look();
  const isListed =
    found?.outdated?.includes(problem) || found?.failures.some(({ place }) => problem?.startsWith(place));
  if (problem && !isListed) tell("problem", problem);
}

function tell(what, detail = null) {
  graph.dispatchEvent(new CustomEvent(what, { detail }));
}
