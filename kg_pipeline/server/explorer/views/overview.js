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
const TROUBLED = "The run had a problem.";

export function overview(page) {
  const freshness = h("span");
  const outcome = h("span.muted", { role: "status" });
  const body = region(page, async (signal) => {
    const found = await get("overview", {}, signal);
    fill(freshness, found.published_at ? ["Graph published ", ago(found.published_at)] : "Nothing is published");
    if (outcome.textContent === TROUBLED && !warning(found)) fill(outcome);
    if (!found.published_at) return [warning(found), unbuilt(), problems(found)];
    const { items } = await get("decisions", { newest_first: true, limit: 4 }, signal);
    return [warning(found), summary(found, items), problems(found)];
  });
  const button = h("button", { onclick: run, disabled: Boolean(page.whyReadOnly) }, "Read changed files");

  async function run() {
    button.disabled = true;
    fill(outcome);
    try {
      const before = await get("overview", {}, page.signal);
      await write("run", {});
      const problem = await caughtUp(page.signal);
      const [after] = await Promise.all([get("overview", {}, page.signal), body.reload()]);
      fill(outcome, problem ? TROUBLED : whatWasRead(before, after));
    } catch (error) {
      fill(outcome, withCode(error.message));
    }
    button.disabled = false;
  }

  const top = heading(page, workspace, freshness, h("p.action", outcome, button));
  page.entitle("Overview");
  return [top, page.whyReadOnly && notice("info", page.whyReadOnly), body];
}

function unbuilt() {
  return empty("There is no graph yet", "Once the folder has notes, choose Read changed files or run `kg run`.");
}

function whatWasRead(before, { last_run: run, published_at }) {
  const { unchanged, ...changes } = run?.documents ?? {};
  const isNew = JSON.stringify(run) !== JSON.stringify(before.last_run);
  if (isNew && Object.values(changes).some(Boolean)) return `Documents: ${tally(changes)}.`;
  if (!published_at) return "There was nothing to read.";
  return published_at === before.published_at ? "No file has changed." : "The graph is up to date.";
}

/** All in one banner. The server's last error outlives a run from a terminal, so it counts only while the graph is behind. */
function warning({ outdated, graph, totals, last_run, problems }) {
  const stale = totals.stale_documents;
  const parts = [
    outdated,
    outdated && !problems.failures && graph.error && !outdated.includes(graph.error) && graph.error,
    problems.failures > 0 && `${counted(problems.failures, "failure")}, listed below. The next run tries again.`,
    stale > 0 && `For ${counted(stale, "document")}, the graph has the last good version.`,
    last_run?.waiting > 0 && `Waiting for the LLM: ${counted(last_run.waiting, "chunk")}. Run \`kg run\`.`,
  ].filter(Boolean);
  return parts.length > 0 && notice(problems.failures ? "bad" : "warning", parts.join("\n"));
}

function summary(found, latest) {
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
      h("div.stack", awaiting(found.to_review, found.uncovered_figures), latestDecisions(latest)),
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
  return card(
    "To review",
    h("div.line.centred", h("p.lead", new Intl.ListFormat("en-GB").format(parts.filter(Boolean))), link),
  );
}

function latestDecisions(items) {
  const list = items.length ? rows(items.map(decisionRow)) : h("p.muted", "No document states a decision.");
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

function tally(counts) {
  const parts = Object.entries(counts).flatMap(([what, count]) => (count ? `${number(count)} ${what}` : []));
  return parts.join(", ") || "none";
}

/** A token that reads only some documents is told of neither. */
function lastRun({ last_run: run, spent }) {
  const ofTheRun = run
    ? [
        ["When", ago(run.at)],
        ["Documents", tally(run.documents)],
        ["Chunks", tally(run.chunks)],
        ["LLM", spending(run.llm)],
      ]
    : [];
  const listed = definitions([...ofTheRun, ["LLM in all", spent && spending(spent)]]);
  return listed && card("Last run", listed);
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
