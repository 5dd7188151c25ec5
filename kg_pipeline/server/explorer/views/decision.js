// One decision: its evidence, and what each rule made of it.

import { href, parameters } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { entityLink, quotation } from "../parts/facts.js";
import { judging, pastJudgement } from "../parts/judge.js";
import { card, definitions, meta, rows } from "../parts/layout.js";
import { empty, notice, region } from "../parts/states.js";
import { headline, links, money, standing, statement, verdict } from "../parts/verdicts.js";
import { ago, percent, valueText } from "../parts/words.js";

const RESULTS = {
  fired: "Fired",
  not_fired: "Did not fire",
  nothing_to_test: "Nothing to test",
  not_evaluated: "Could not be evaluated",
};

export function decision(page) {
  page.entitle("Decision");
  const { id } = parameters();
  const none = () => empty("No decision is named", h("a", { href: href("decisions") }, "Choose one from the list"));
  if (!id) return none();
  let isDismissed = false;
  const judge = judging(page, (stands) => ((isDismissed = stands), body.reload()));
  const body = region(page, async (signal) => {
    if (isDismissed) return null;
    const found = await get("why", { id }, signal);
    if (found.kind !== "decision") return none();
    page.entitle(headline(found));
    const toQueue = found.needs_review && h("a.button", { href: href("review", { item: found.id }) }, "Review");
    const isRead = found.evidence.some(({ start, method }) => start !== null && method !== "manual");
    const dismiss = () => judge.send("dismiss", { decision: found.id }, "This is no longer a decision.");
    const dismissal = isRead && !page.whyReadOnly && h("button", { onclick: dismiss }, "This is no decision");
    return [
      h(
        "header.heading",
        h("div", h("h1", statement(found)), meta(standing(found), found.decided_at, links(found), found.id)),
        h("div.filters", dismissal, toQueue),
      ),
      found.pending && notice("info", "This was emitted after the last run, and the graph has yet to catch up."),
      found.parties_may_differ &&
        notice("info", "It was judged against an earlier graph, whose parties may have differed."),
      h(
        "div.columns",
        h("div.stack", evidence(found), audit(found.rules)),
        h("div.stack", context(found), answers(found, !page.whyReadOnly && judge.undo)),
      ),
    ];
  });
  return [judge.status, body];
}

function evidence(found) {
  const pieces = found.evidence.map((piece) =>
    quotation(piece, [], piece.model ? `found by ${piece.method} (${piece.model})` : `the ${piece.method}`),
  );
  const emitted = [
    found.text && h("blockquote", found.text),
    meta("Emitted by a program, so it stands in no document"),
  ];
  return card("Evidence", pieces.length ? rows(pieces) : emitted);
}

function audit(rules) {
  const none = h("p.muted", "There were no rules, so it passed. ", h("a", { href: href("what-if") }, "Draft one"));
  return card("Audit", rules.length ? rows(rules.map(tried)) : none);
}

function tried({ rule, result, outcome, reason, meaning, values, unreadable, sim }) {
  const seen = Object.entries(values).map(([name, value]) =>
    h("code", `${name} = ${unreadable.includes(name) ? "unreadable" : valueText(value)}`),
  );
  const likeness = sim?.score !== null && sim && h("code", `sim(${sim.concept}) = ${sim.score.toFixed(2)}`);
  const objects = outcome !== "PASS";
  return [
    h(
      "div.line",
      h("strong", rule),
      h(objects ? "span.verdict" : "span.tag", { "data-outcome": outcome }, RESULTS[result]),
    ),
    meaning && h("p.muted", meaning),
    reason && (objects ? h("p.objection", { "data-outcome": outcome }, h("strong", reason)) : h("p", reason)),
    h("p.values", seen, likeness),
  ];
}

function context(found) {
  return card(
    "Context",
    definitions([
      ["Topic", found.topic && entityLink(found.topic, found.topic_name)],
      ["Stance", found.polarity],
      ["Amount", money(found)],
      ["Percent", found.percent !== null && percent(found.percent)],
      ["Approved by", found.approved_by],
      ["Channel", found.approved_via],
      ["Valid from", found.valid_from],
      ["Valid until", found.valid_until],
      ["Policy cited", found.policy_ref],
      ["Reason given", found.decision_trace],
      ["Dates as written", found.temporal_info],
      ["Numbers as written", found.quantitative_data],
      ["Confidence", found.confidence_score],
      ["Provenance", found.provenance],
      ["Key", found.key],
    ]),
  );
}

function answers(found, undo) {
  const told = found.answers.map(({ at, by, outcome }) => [
    h("p", "Its caller was told ", verdict(outcome)),
    meta(ago(at), by && `emitted by ${by}`),
  ]);
  const reviews = found.judgements.map((one) => pastJudgement(one, undo));
  return told.length + reviews.length > 0 && card("History", rows([...told, ...reviews]));
}
