// Decisions, with what the gate made of them.

import { href } from "../address.js";
import { h } from "../dom.js";
import { citation, entityLink, quoted, triple } from "./facts.js";
import { meta } from "./layout.js";
import { number, percent, spoken } from "./words.js";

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

/** That no rule objects to a proposal does not make it a decision. */
export function standing({ outcome, polarity, superseded_by }) {
  if (polarity !== "proposed" || outcome !== "PASS") return verdict(outcome);
  return h("span.tag", superseded_by ? "Settled" : "Open");
}

/** Whether it says who did what to whom. Any other decision is headed by its title. */
function isAct({ src_given, tgt_given, relation_type, answered }) {
  return src_given && tgt_given && (relation_type !== "DECIDES" || answered);
}

export function headline(decision) {
  return isAct(decision)
    ? `${decision.src_name} ${spoken(decision.relation_type)} ${decision.tgt_name}`
    : decision.title;
}

export function statement(decision) {
  const { relation_type: type, polarity, title } = decision;
  const stance = (isAct(decision) || polarity === "proposed") && caveat(type, polarity);
  const said = isAct(decision) ? triple(decision, type) : h("strong", title);
  return h("span", said, stance && [" ", h("span.tag", stance)]);
}

const LINKS = {
  superseded_by: "superseded by a later decision",
  reverses: "reverses an earlier decision",
  amends: "amends an earlier decision",
  settles: "settles a proposal",
  restates: "restates an earlier decision",
};

export function links(decision) {
  const present = Object.entries(LINKS).filter(([name]) => decision[name]);
  return present.map(([name, words]) => h("a", { href: href("decision", { id: decision[name] }) }, words));
}

export function money({ amount, currency }) {
  return amount !== null && `${number(amount)} ${currency ?? ""}`.trim();
}

function reviewed({ review, review_by, review_note }) {
  const by = review_by ? ` by ${review_by}` : "";
  if (review !== "outdated") return `${review} in review${by}`;
  return `accepted${by} before its terms or rules changed${review_note ? `: ${review_note}` : ""}`;
}

export function particulars(decision) {
  return [
    decision.decided_at,
    money(decision),
    decision.percent !== null && percent(decision.percent),
    decision.approved_via && `via ${decision.approved_via}`,
    decision.valid_until && `until ${decision.valid_until}`,
    decision.policy_ref && `under ${decision.policy_ref}`,
    decision.review && reviewed(decision),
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
  const { text, title, topic, src_given } = decision;
  const isSaid =
    !isAct(decision) && text.toLowerCase().includes(title.toLowerCase()) && text.length <= title.length + 14;
  const who = !isAct(decision) && src_given && entityLink(decision.src, decision.src_name);
  const about = topic && h("span", "on ", entityLink(topic, decision.topic_name));
  return [
    h("div.line", statement(decision), standing(decision)),
    !isSaid && quoted(text),
    objections(decision),
    meta(who, about, particulars(decision), links(decision), citation(decision) ?? "emitted", auditLink(decision.id)),
  ];
}
