// Making a judgement outside the review queue, with the way back.

import { caughtUp, write } from "../api.js";
import { fill, h } from "../dom.js";
import { meta } from "./layout.js";
import { loading, notice } from "./states.js";
import { ago } from "./words.js";

/** `status` tells what happened, and `then(stands)` follows once the graph has the judgement or its undo. */
export function judging(page, then) {
  const status = h("div", { role: "status" });
  let isBusy = false;

  async function send(route, body, told) {
    if (isBusy) return;
    isBusy = true;
    try {
      fill(status, loading("Saving…"));
      const made = await write(`judgements/${route}`, body);
      await caughtUp(page.signal);
      const back = told && h("button.small", { onclick: () => send("undo", { id: made.id }) }, "Undo");
      await then(Boolean(told));
      fill(status, notice("good", h("span", told ?? "Undone."), back));
    } catch (error) {
      fill(status, notice("bad", withoutIds(error.message)));
    }
    isBusy = false;
    status.scrollIntoView({ block: "nearest" });
  }

  return { status, send, undo: (id) => send("undo", { id }) };
}

/** A refusal is worded for a terminal, where judgements have ids and no buttons. */
function withoutIds(message) {
  return message.replace(/^ +j-[0-9a-f]+ +/gm, "").replace(", with `kg undo ID`", "");
}

/** A row of a history. Without `undo`, it cannot be taken back. */
export function pastJudgement({ id, action, summary, note, at, by, undone_by }, undo) {
  const said = { accept: "Accepted in review", decline: "Declined in review" }[action];
  return h(
    "div.line.centred",
    h(
      "div",
      h("p", said ?? summary.replace(/^./, (first) => first.toUpperCase()), note && `: ${note}`),
      meta(ago(at), by && `by ${by}`, undone_by && "undone"),
    ),
    undo && !undone_by && h("button.small", { onclick: () => undo(id) }, "Take back"),
  );
}
