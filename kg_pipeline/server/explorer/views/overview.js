// The workspace at a glance.

import { href, workspace } from "../address.js";
import { caughtUp, get, write } from "../api.js";
import { fill, h } from "../dom.js";
import { colourOf } from "../parts/facts.js";
import { card, definitions, heading, rows } from "../parts/layout.js";
import { empty, notice, region } from "../parts/states.js";
import { OUTCOMES, decisionRow, outcomeBar } from "../parts/verdicts.js";
import { ago, counted, number, withCode } from "../parts/words.js";

const MOST_TYPES = 7;

export function overview(page) {
  const freshness = h("span");
  const outcome = h("div");
  const body = region(page, async (signal) => {
    const found = await get("overview", {}, signal);
    fill(freshness, found.published_at ? ["Graph published ", ago(found.published_at)] : "Nothing is published");
    return [warnings(found), found.published_at ? summary(page, found) : unbuilt(), problems(found)];
  });
  const button = h("button", { onclick: run, disabled: Boolean(page.whyReadOnly) }, "Read changed files");

  async function run() {
    button.disabled = true;
    fill(outcome);
    try {
      await write("run", {});
      await caughtUp(page.signal);
      await body.reload();
    } catch (error) {
      fill(outcome, notice("bad", error.message));
    }
    button.disabled = false;
  }

  const top = heading(page, workspace, freshness, button);
  page.entitle("Overview");
  return [top, page.whyReadOnly && notice("info", page.whyReadOnly), outcome, body];
}

function unbuilt() {
  return empty(
    "There is no graph yet",
    "Once the folder has notes, choose Read changed files or run `kg run`.",
  );
}

function warnings({ outdated, graph, totals, last_run, problems }) {
  return [
    outdated && notice("warning", outdated),
    graph.error && notice("bad", graph.error),
    problems.failures > 0 &&
      notice("bad", `${counted(problems.failures, "failure")}, listed below. The next run tries again.`),
    totals.stale_documents > 0 &&
      notice("warning", `For ${counted(totals.stale_documents, "document")}, the graph has the last good version.`),
    last_run?.waiting > 0 &&
      notice("info", `Waiting for the LLM: ${counted(last_run.waiting, "chunk")}. Run \`kg run\`.`),
  ];
}

function summary(page, found) {
  const { totals } = found;
  const figures = [
    ["Documents", totals.documents, "documents"],
    ["Entities", totals.entities, "entities"],
    ["Relations", totals.relations, "entities"],
    ["Decisions", totals.decisions, "decisions"],
    ["Tasks and events", totals.records, "records"],
  ].map(([label, count, view]) => h("a.figure", { href: href(view) }, h("strong", number(count ?? 0)), label));
  return [
    h("div.figures", figures),
    h(
      "div.columns",
      h("div.stack", awaiting(found.to_review, found.uncovered_figures), latestDecisions(page)),
      h("div.stack", gate(totals), types(found.entity_types), lastRun(found)),
    ),
  ];
}

function awaiting({ decisions, merges, possible }, figures) {
  if (!decisions && !merges && !possible) return card("To review", h("p.muted", "Nothing awaits review."));
  const parts = [
    decisions && counted(decisions, "flagged decision"),
    merges && counted(merges, "doubtful merge"),
    possible && counted(possible, "possible decision") + (figures ? ` (${number(figures)} would break a rule)` : ""),
  ];
  const link = h("a.button.primary", { href: href("review") }, "Start reviewing");
  return card("To review", h("div.line.centred", h("p.lead", new Intl.ListFormat("en-GB").format(parts.filter(Boolean))), link));
}

function latestDecisions(page) {
  const list = region(page, async (signal) => {
    const { items } = await get("decisions", { newest_first: true, limit: 4 }, signal);
    return items.length ? rows(items.map(decisionRow)) : h("p.muted", "No document states a decision.");
  });
  return card("Latest decisions", list);
}

function gate({ passed = 0, flagged = 0, rejected = 0, rules = 0 }) {
  const counts = { PASS: passed, FLAG: flagged, REJECT: rejected };
  const legend = Object.entries(counts).map(([outcome, count]) =>
    h(
      "a",
      { href: href("decisions", { outcome }), "data-outcome": outcome },
      `${number(count)} ${OUTCOMES[outcome].toLowerCase()}`,
    ),
  );
  const invitation = h("a", { href: href("what-if") }, rules ? "Try a change" : "Draft the first");
  return card(
    "The gate",
    outcomeBar(counts),
    h("p.legend", legend),
    h("p.muted", rules ? `By ${counted(rules, "rule")}. ` : "With no rules, everything passes. ", invitation),
  );
}

function types(counts) {
  const commonest = Object.entries(counts).slice(0, MOST_TYPES);
  const bars = commonest.map(([type, count]) =>
    h(
      "a",
      { href: href("entities", { type }), style: { ...colourOf(type), "--share": count / commonest[0][1] } },
      h("span", type),
      h("span.bar"),
      h("span", number(count)),
    ),
  );
  return bars.length > 0 && card("Entities by type", h("div.bars", bars));
}

function lastRun({ last_run: run, spent }) {
  const tally = (counts) =>
    Object.entries(counts)
      .flatMap(([what, count]) => (count ? `${number(count)} ${what}` : []))
      .join(", ") || "none";
  const ofTheRun = run
    ? [
        ["When", ago(run.at)],
        ["Documents", tally(run.documents)],
        ["Chunks", tally(run.chunks)],
        ["LLM", spending(run.llm)],
      ]
    : [];
  return card("Last run", definitions([...ofTheRun, ["LLM in all", spending(spent)]]));
}

function spending({ calls, input_tokens, output_tokens, cost }) {
  if (!calls) return "no calls";
  const price = cost === null ? "" : `, costing ${cost.toLocaleString("en", { maximumSignificantDigits: 3 })}`;
  return `${counted(calls, "call")}, ${counted(input_tokens + output_tokens, "token")}${price}`;
}

function problems(found) {
  return Object.entries({ failures: "Failures", warnings: "Warnings", skipped: "Skipped" }).map(([kind, title]) => {
    const [listed, total] = [found[kind], found.problems[kind]];
    if (!total) return null;
    return h(
      "details.card",
      { open: kind === "failures" },
      h("summary", title, " ", h("span.count", number(total))),
      rows(listed.map(({ place, reason }) => [h("code", place), h("p", withCode(reason))])),
      total > listed.length && h("p.muted", withCode("`kg status --json` lists them all.")),
    );
  });
}
