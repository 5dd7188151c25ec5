// What a change would do, as the API's diff gives it.

import { h } from "../dom.js";
import { citation, entityLink, mergeReason } from "../parts/facts.js";
import { icon } from "../parts/icons.js";
import { card, meta, rows } from "../parts/layout.js";
import { readable } from "../parts/markdown.js";
import { empty } from "../parts/states.js";
import { OUTCOMES, auditLink, objection, outcomeBar, verdict } from "../parts/verdicts.js";
import { clipped, number, spoken, valueText } from "../parts/words.js";

const MOST_REASONS = 3;

/** `showMore` is null once no more can be asked for. */
export function changes({ entities, verdicts, outcomes, added, removed, possible, totals }, isUntouched, showMore) {
  function section(title, items, total, draw) {
    if (!total) return null;
    const rest =
      total > items.length &&
      h(
        "div.pager",
        h("span", `${number(items.length)} of ${number(total)}`),
        showMore && h("button.small", { onclick: showMore }, "Show more"),
      );
    return card([title, " ", h("span.count", number(total))], rows(items.map(draw)), rest);
  }

  const sections = [
    section("Verdicts that would change", verdicts, totals.verdicts, flip),
    section("Would be found", added, totals.added, find),
    section("Would no longer be found", removed, totals.removed, find),
    possible.before !== possible.after &&
      card(
        "Possible decisions",
        h("p", `${number(possible.after)} would wait for review, not ${number(possible.before)}.`),
      ),
    section("Entities that would merge", entities.merged, totals.merged, merge),
    section("Entities that would split", entities.split, totals.split, split),
    section("Properties that would change", entities.changed, totals.changed, properties),
  ].filter(Boolean);
  const nothing = isUntouched
    ? empty(
        "Try something",
        "Move the threshold or edit a rule. What would change shows here, before anything is written.",
      )
    : empty("Nothing would change", "No entity and no verdict so far is affected. What is read later may be.");
  return [balance(entities, outcomes), sections.length ? sections : nothing];
}

function balance(entities, { before, after }) {
  const figures = [
    shift("Entities", entities.before, entities.after),
    ...Object.entries(OUTCOMES).map(([outcome, label]) => shift(label, before[outcome], after[outcome], outcome)),
  ];
  const bars = h("div.compared", h("span", "Now"), outcomeBar(before), h("span", "After"), outcomeBar(after));
  return h("section.card", { "aria-label": "Before and after" }, h("div.shifts", figures), bars);
}

function shift(label, before, after, outcome = null) {
  const change = after - before;
  const delta = change !== 0 && h("span.delta", `${change > 0 ? "+" : "−"}${number(Math.abs(change))}`);
  return h(
    "div.shift",
    { "data-outcome": outcome },
    h("span", label),
    h("p", h("strong", number(after)), delta),
    h("small", change ? `was ${number(before)}` : "as now"),
  );
}

function becomes() {
  return h("span.becomes", { role: "img", "aria-label": "becomes" }, icon("arrow"));
}

function flip(one) {
  const lifted = one.rules_before.filter(({ rule }) => !one.rules_after.some((other) => other.rule === rule));
  return [
    h("div.regrouping", verdict(one.before), becomes(), verdict(one.after)),
    one.text && h("blockquote", clipped(readable(one.text), 400)),
    one.rules_after.map(objection),
    lifted.map(({ rule }) => h("p.muted", `Rule “${rule}” would no longer object.`)),
    meta(citation(one) ?? "emitted", auditLink(one.decision)),
  ];
}

function find(one) {
  return [
    h("blockquote", clipped(readable(one.text), 400)),
    meta(
      one.kind === "decision" ? verdict(one.outcome) : h("span.tag", one.kind === "task" ? "Task" : "Proposal"),
      citation(one),
    ),
  ];
}

/** Only what is an entity today has a page to link to. */
function chip({ id, name, names = [] }, exists) {
  const others = names.filter((other) => other !== name);
  return h(
    "span.chip",
    { class: !exists && "future" },
    entityLink(exists && id, name),
    others.length > 0 && h("small", clipped(others.join(", "), 60)),
  );
}

function merge(one) {
  return [
    h(
      "div.regrouping",
      h(
        "div",
        one.parts.map((part) => chip(part, true)),
      ),
      becomes(),
      chip(one, false),
    ),
    reasons(one.merges),
  ];
}

function split(one) {
  return [
    h(
      "div.regrouping",
      chip(one, true),
      becomes(),
      h(
        "div",
        one.parts.map((part) => chip(part, false)),
      ),
    ),
    reasons(one.merges),
  ];
}

function reasons(merges) {
  const rest = merges.length - MOST_REASONS;
  return [
    merges.slice(0, MOST_REASONS).map((one) => h("p.reason", mergeReason(one))),
    rest > 0 && h("p.reason", `And ${number(rest)} more.`),
  ];
}

function properties({ id, name, before, after }) {
  const differing = Object.keys({ ...before, ...after }).filter(
    (key) => valueText(before[key]) !== valueText(after[key]),
  );
  return [
    entityLink(id, name),
    differing.map((key) =>
      h("p.regrouping", `${spoken(key)}: ${valueText(before[key])}`, becomes(), valueText(after[key])),
    ),
  ];
}
