// Calls to the HTTP API.

import { query, workspace } from "./address.js";

const TOKEN = "kg.token";
const BASE = `/api/workspaces/${encodeURIComponent(workspace)}/`;
const pending = new Set();
/** For a signal, the text of the answer to each GET that was made under it. */
const answers = new WeakMap();

/** Tells of "notes" from the server, of a call that was "unauthorized", and that something was "written". */
export const events = new EventTarget();

export class ApiError extends Error {
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

/**
 * A typed token lasts, so only its tab keeps it. That of a link ends with the server, and all tabs share it.
 * Neither is a cookie, which would also go to other users' servers on other ports.
 */
export const token = {
  get: () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN),
  set: (value) => sessionStorage.setItem(TOKEN, value),
  forget: () => localStorage.removeItem(TOKEN),
  /** Moves it out of the page's address, which people copy. Says whether there was one. */
  takeFromLink() {
    const given = location.hash.match(/^#token=([\w-]+)/)?.[1];
    if (!given) return false;
    sessionStorage.removeItem(TOKEN);
    localStorage.setItem(TOKEN, given);
    history.replaceState(null, "", location.pathname + location.search);
    return true;
  },
};

export function listWorkspaces() {
  return call("/api/workspaces", {});
}

export function get(route, parameters = {}, signal = undefined) {
  return call(BASE + route + query(parameters), { signal });
}

/** A POST that changes nothing. */
export function ask(route, body, parameters = {}, signal = undefined) {
  return call(BASE + route + query(parameters), { method: "POST", body: JSON.stringify(body), signal });
}

export async function write(route, body) {
  const answer = await ask(route, body);
  events.dispatchEvent(new Event("written"));
  return answer;
}

/** Resolves once the graph has every write so far, with the error of the background run, or null. */
export async function caughtUp(signal = undefined) {
  for (;;) {
    const { graph } = await get("wait", { wait: 30 }, signal);
    if (graph.done) return graph.error;
  }
}

/** Whether any GET that was made under the signal would now get another answer. */
export async function hasChanged(signal) {
  const before = new Map(answers.get(signal));
  await Promise.allSettled([...before.keys()].map((url) => call(url, { signal })));
  return [...before].some(([url, text]) => answers.get(signal).get(url) !== text);
}

/** Resolves once the calls under way, and those that they lead to, have been answered and drawn. */
export async function idle() {
  while (pending.size) {
    await Promise.allSettled(pending);
    await new Promise(requestAnimationFrame);
  }
}

function call(url, options) {
  const answer = send(url, options).finally(() => pending.delete(answer));
  pending.add(answer);
  return answer;
}

async function send(url, options) {
  const headers = { "Content-Type": "application/json" };
  if (token.get()) headers.Authorization = `Bearer ${token.get()}`;
  const response = await fetch(url, { ...options, headers }).catch(() => null);
  const body = await response?.json().catch(() => null);
  options.signal?.throwIfAborted();
  if (!response) throw new ApiError("offline", "The server does not answer. Check that `kg serve` is still running.");
  if (options.signal && !options.method)
    answers.set(options.signal, (answers.get(options.signal) ?? new Map()).set(url, JSON.stringify(body)));
  const notes = response.headers.get("Kg-Notes");
  if (notes) events.dispatchEvent(new CustomEvent("notes", { detail: JSON.parse(notes) }));
  if (response.status === 401) events.dispatchEvent(new Event("unauthorized"));
  if (response.ok && body) return body;
  const unexplained = `The server answered ${response.status}. The terminal of \`kg serve\` may say why.`;
  throw new ApiError(body?.kind ?? "unavailable", body?.error ?? unexplained);
}
