// Decisions, with what the gate made of them.

import { href } from "../address.js";
import { h } from "../dom.js";
import { citation, triple } from "./facts.js";
import { meta } from "./layout.js";
import { number, percent } from "./words.js";

export const OUTCOMES = { PASS: "Passed", FLAG: "Flagged", REJECT: "Rejected" };

export function verdict(outcome) {
  return h("span.verdict", { "data-outcome": outcome }, OUTCOMES[outcome]);
}

/** One bar, divided by {PASS, FLAG, REJECT}. */
export function outcomeBar(counts) {
  const present = Object.keys(OUTCOMES).filter((outcome) => counts[outcome]);
  const label = present.map((outcome) => `${counts[outcome]} ${OUTCOMES[outcome]}`).join(", ");
  const parts = present.map((outcome) =>
    h("span", { "data-outcome": outcome, style: { "flex-grow": counts[outcome] } }),
  );
  return h("div.outcomes", { role: "img", "aria-label": label || "No decisions" }, parts);
}

/** The polarity, where it has to be said. "Rejects, denied" would read as its own opposite. */
export function caveat(type, polarity) {
  return polarity !== (type === "REJECTS" ? "denied" : "affirmed") && polarity;
}

export function statement(decision) {
  const stance = caveat(decision.relation_type, decision.polarity);
  return h("span", triple(decision, decision.relation_type), stance && [" ", h("span.tag", stance)]);
}

export function money({ amount, currency }) {
  return amount !== null && `${number(amount)} ${currency ?? ""}`.trim();
}

export function particulars(decision) {
  return [
    decision.decided_at,
    money(decision),
    decision.percent !== null && percent(decision.percent),
    decision.approved_via && `via ${decision.approved_via}`,
    decision.valid_until && `until ${decision.valid_until}`,
    decision.policy_ref && `under ${decision.policy_ref}`,
    decision.review &&
      (decision.review === "outdated" ? "declined before its evidence changed" : `${decision.review} in review`),
  ];
}

export function objection({ rule, outcome, reason }) {
  return h("p.objection", { "data-outcome": outcome }, h("strong", reason), " ", h("span", `Rule “${rule}”`));
}

export function objections(decision) {
  return (decision.audit ?? []).filter(({ outcome }) => outcome !== "PASS").map(objection);
}

export function auditLink(id) {
  return h("a", { href: href("decision", { id }) }, "Audit");
}

export function decisionRow(decision) {
  return [
    h("div.line", statement(decision), verdict(decision.outcome)),
    decision.text && h("blockquote", decision.text),
    objections(decision),
    meta(particulars(decision), citation(decision) ?? "emitted", auditLink(decision.id)),
  ];
}
