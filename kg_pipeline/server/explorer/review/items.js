// How the items of the review queue, and the judgements of them, are shown.

import { get } from "../api.js";
import { h } from "../dom.js";
import { citation, entityLink, quotation, quoted } from "../parts/facts.js";
import { meta } from "../parts/layout.js";
import { readable } from "../parts/markdown.js";
import { auditLink, headline, money, objections, particulars, statement, verdict } from "../parts/verdicts.js";
import { ago, clipped, counted, percent } from "../parts/words.js";

/** Nothing, if its document is gone. */
export function decisionOf(id, signal) {
  return get("why", { id }, signal).catch((error) => {
    if (!["not_found", "invalid"].includes(error.kind)) throw error;
  });
}

/** An edit may have given the id that a review was made under to another decision, such as the same sentence above. */
export async function reviewedBy(judgement, signal) {
  if (!judgement.decision || judgement.is_lost) return null;
  const found = await decisionOf(judgement.decision, signal);
  if (found?.reviews?.includes(judgement.id)) return found;
  const { subject } = await get("why", { id: judgement.id }, signal);
  return subject && decisionOf(subject, signal);
}

export function described(item) {
  return { decision: flagged, merge: doubt, possible }[item.kind](item);
}

export function titleOf(item) {
  if (item.kind === "possible") return clipped(readable(item.text), 70);
  return item.kind === "merge" ? `${item.name} / ${item.other}` : headline(item);
}

function flagged(item) {
  return [
    h("div.line", h("h2", statement(item)), verdict(item.outcome)),
    item.text && h("blockquote.lead", readable(item.text)),
    objections(item),
    meta(particulars(item), citation(item) ?? "emitted", auditLink(item.id)),
    h("p.muted", "Accepting passes it. Declining rejects it, which takes it out of the graph."),
  ];
}

function possible(item) {
  return [
    h("h2", "Is this a decision?"),
    h("blockquote.lead", readable(item.quote)),
    item.rules.map((rule) =>
      h("p.objection", { "data-outcome": "FLAG" }, `As an approval, rule “${rule}” would stop it`),
    ),
    meta(
      h("span.score", item.score.toFixed(2)),
      money(item),
      item.percent !== null && percent(item.percent),
      item.repeats > 0 && `said ${counted(item.repeats, "more time")}`,
      citation(item),
      item.speaker,
      item.at,
    ),
    h("p.muted", "If so, the rules judge it. Either answer teaches this workspace how your team talks."),
  ];
}

function doubt(item) {
  const side = (id, name, example) =>
    h("div", h("p.lead", entityLink(id, name)), example && quotation(example, [name]));
  return [
    h("h2", "Are these the same?"),
    h("div.pair", side(item.entity, item.name, item.example), side(item.other_entity, item.other, item.other_example)),
    h("p.muted", h("span.score", item.score.toFixed(2)), ` ${item.reason}`),
  ];
}

export function judged(one, decision, isLocked, undo) {
  const outcome = one.action === "accept" ? "passed" : "rejected";
  const summary = one.decision ? `${decision ? titleOf(decision) : "A decision"}: ${outcome}` : one.summary;
  const audit = one.is_lost ? "its decision is gone" : decision && auditLink(decision.id);
  const decided = decision?.decided_at && `decided ${decision.decided_at}`;
  const button = h(
    "button.small",
    { onclick: () => undo(one.id, summary), disabled: isLocked, "aria-label": `Undo ${summary}` },
    "Undo",
  );
  return h(
    "div.line.centred",
    h(
      "div",
      h("p", summary),
      quoted(decision?.text),
      meta(ago(one.at), one.by && `by ${one.by}`, one.note, decided, audit),
    ),
    button,
  );
}
