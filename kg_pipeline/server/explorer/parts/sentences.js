// Saying that a sentence is a decision, or that it is none, with the way back.

import { caughtUp, write } from "../api.js";
import { fill, h } from "../dom.js";
import { loading, notice } from "./states.js";

/** `status` tells what happened, and `then(stands)` follows once the graph has the judgement or its undo. */
export function sentenceJudge(page, then) {
  const status = h("div", { role: "status" });

  async function send(route, body, told) {
    try {
      fill(status, loading("Saving…"));
      const made = await write(`judgements/${route}`, body);
      const problem = await caughtUp(page.signal);
      const back = told && h("button.small", { onclick: () => send("undo", { id: made.id }) }, "Undo");
      fill(status, notice(problem ? "warning" : "good", h("span", problem ?? told ?? "Undone."), back));
      then(Boolean(told));
    } catch (error) {
      fill(status, notice("bad", error.message));
    }
  }

  return {
    status,
    undo: (id) => send("undo", { id }),
    mark: (place) => send("mark", place, "Marked as a decision. The rules have judged it."),
    dismiss: (decision) => send("dismiss", { decision }, "This is no longer a decision."),
  };
}

/** The span of what is selected among lines that have a `data-start`, in code points; or null. */
export function selectedSpan(within) {
  const selection = getSelection();
  if (selection.isCollapsed) return null;
  const chosen = selection.getRangeAt(0);
  const lines = [...within.querySelectorAll("[data-start]")].filter((line) => chosen.intersectsNode(line));

  function offset(line, node, at, otherwise) {
    if (!line.contains(node)) return Number(line.dataset.start) + otherwise;
    const before = new Range();
    before.setStart(line, 0);
    before.setEnd(node, at);
    return Number(line.dataset.start) + [...before.toString()].length;
  }

  if (!lines.length) return null;
  const start = offset(lines[0], chosen.startContainer, chosen.startOffset, 0);
  const end = offset(lines.at(-1), chosen.endContainer, chosen.endOffset, [...lines.at(-1).textContent].length);
  return start < end ? { start, end } : null;
}
