// All that is known of an entity.

import { href, parameters, remember, wholeNumber } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { names } from "../entity/names.js";
import { choiceOf } from "../entity/namesakes.js";
import { neighbourhood } from "../graph/neighbourhood.js";
import { filters, pager, paging } from "../parts/controls.js";
import { entityLink, isStructure, quotation, recordRow, triple, typeTag } from "../parts/facts.js";
import { judging } from "../parts/judge.js";
import { card, definitions, heading, meta, rows } from "../parts/layout.js";
import { empty, notice, region } from "../parts/states.js";
import { decisionRow } from "../parts/verdicts.js";
import { counted, number, spoken, valueText } from "../parts/words.js";

const [PAGE, MOST] = [25, 1000];
const [ALIASES, STATEMENTS, LEADING] = [8, 50, 5];

export function entity(page) {
  page.entitle("Entity");
  if (!parameters().name)
    return empty("No entity is named", h("a", { href: href("entities") }, "Choose one from the list"));
  /** `drawn` outlasts a reload, with what was expanded and typed in it. */
  let found, drawn;
  const judge = judging(page, () => body.reload());

  function draw() {
    drawn?.ended.abort();
    const ended = new AbortController();
    const own = { ...page, signal: AbortSignal.any([page.signal, ended.signal]) };
    return { ended, graph: neighbourhood(own, found.id), panel: details(own, () => found, judge, body.reload) };
  }

  const body = region(page, async (signal) => {
    const before = found;
    try {
      found = await profileOf(before, signal);
    } catch (error) {
      return choiceOf(page, before?.name ?? parameters().name, error, signal);
    }
    if (before) remember({ name: found.id });
    if (found.id === before?.id) await drawn.panel.reload();
    else drawn = draw();
    const switcher = filters(page, drawn.panel.reload).switcher("tab", "What to show", tabs(found));
    function openNames() {
      switcher.lastChild.click();
      drawn.panel.addEventListener("shown", () => switcher.scrollIntoView(), { once: true });
    }
    const { totals, aliases, namesakes } = found;
    const others = namesakes.map((one, n) => [n > 0 && ", ", entityLink(one.id, `${one.name} (${one.type})`)]);
    const about = meta(
      typeTag(found.type),
      totals.mentions > 0 && `${counted(totals.mentions, "mention")} in ${counted(totals.documents, "document")}`,
      aliases.length > 0 && `also ${aliases.slice(0, ALIASES).join(", ")}${aliases.length > ALIASES ? ", …" : ""}`,
    );
    const properties = definitions(
      Object.entries(found.properties).map(([key, value]) => [spoken(key), valueText(value)]),
    );
    return [
      heading(
        page,
        found.name,
        about,
        !isStructure(found.type) && h("button", { onclick: openNames }, "Merge or part"),
      ),
      others.length > 0 && notice("info", ["Others go by this name: ", others]),
      properties && h("div.card", properties),
      standsNow(found),
      drawn.graph,
      switcher,
      judge.status,
      drawn.panel,
    ];
  });
  return body;
}

/** Once it has been found, a judgement may give its name to two, or take away the id of one that was parted. */
function profileOf(before, signal) {
  const named = (name) => get("entity", { name, limit: limit() }, signal);
  return named(before?.id ?? parameters().name).catch((error) => {
    const mention = before?.mentions[0];
    if (error.kind !== "not_found" || !mention) throw error;
    return named(`${mention.text}@${mention.document}`);
  });
}

/** Facts and mentions come best first, as many as are asked for. */
function limit() {
  return Math.min(wholeNumber("limit") || PAGE, MOST);
}

function tabs({ totals, type }) {
  return [
    ["", "Facts", totals.relations],
    ["timeline", "Timeline"],
    ["decisions", "Decisions", totals.decisions],
    ["tasks", "Tasks", totals.tasks],
    ["mentions", "Mentions", totals.mentions],
    ...(isStructure(type) ? [] : [["names", "Names"]]),
  ].map(([tab, label, count]) => [tab, [label, count > 0 && h("span.count", number(count))]]);
}

function standsNow({ current, decisions, tasks, totals }) {
  if (!current.length) return null;
  const shown = current.slice(0, LEADING);
  const earlier = decisions.filter((one) => one.superseded_by || one.polarity === "proposed").slice(-LEADING);
  const open = tasks.filter((one) => one.fields.status === "open").slice(0, LEADING);
  const withReason = (one) => [decisionRow(one), one.decision_trace && h("p.muted", `Why: ${one.decision_trace}`)];
  const more = totals.current > shown.length && h("p.muted", "The tab Decisions has the older ones.");
  return [
    card("Stands now", [rows(shown.map(withReason)), more]),
    earlier.length > 0 && card("How it got there", rows(earlier.map(withReason))),
    open.length > 0 && card("Open tasks", rows(open.map(recordRow))),
  ];
}

function details(page, profile, judge, reload) {
  function more(shown, total) {
    if (shown >= total) return null;
    const isAll = limit() === MOST;
    const told = h("span", `${number(shown)} of ${number(total)}${isAll ? ". The timeline and the graph go on." : ""}`);
    function onclick() {
      remember({ limit: Math.min(limit() * 4, MOST) });
      reload();
    }
    return h("div.pager", told, !isAll && h("button.small", { onclick }, "Show more"));
  }

  const { totals } = profile();
  const opening = totals.relations ? null : ["decisions", "tasks", "mentions"].find((tab) => totals[tab]);
  if (opening && !parameters().tab) remember({ tab: opening });

  let drawNames;
  const panel = region(page, async (signal) => {
    const found = profile();
    const { id, totals } = found;
    switch (parameters().tab) {
      case "timeline": {
        const { items, total } = await get("timeline", { name: id, ...paging(PAGE) }, signal);
        if (!total) return empty("Nothing has happened to it", "Facts, decisions and tasks would be here, by date.");
        return [h("ol.card.timeline", items.map(happening)), pager(panel, total, PAGE)];
      }
      case "decisions":
        return [
          listOf(found.decisions.map(decisionRow), "It is a party to no decision"),
          more(found.decisions.length, totals.decisions),
        ];
      case "tasks":
        return [listOf(found.tasks.map(recordRow), "It owns no task"), more(found.tasks.length, totals.tasks)];
      case "mentions":
        return [
          listOf(found.mentions.map(mention), "No text mentions it"),
          more(found.mentions.length, totals.mentions),
        ];
      case "names":
        drawNames ??= names(page, profile, judge);
        return drawNames(signal, more(found.mentions.length, totals.mentions));
      default:
        return [
          listOf(facts(found.relations), "No relation is stated"),
          more(found.relations.length, totals.relations),
        ];
    }
  });
  return panel;
}

function listOf(items, nothing) {
  return items.length ? h("div.card", rows(items)) : empty(nothing, "The other tabs may have more.");
}

/** A row for each fact and period, however many places state it. */
function facts(relations) {
  const groups = Map.groupBy(relations, (one) =>
    JSON.stringify([one.src, one.type, one.tgt, one.period, !one.premises]),
  );
  return [...groups.values()].map(([fact, ...others]) => [
    h("div.line", h("span", triple(fact)), h("span.aside", fact.period, fact.ended && [" ", h("span.tag", "ended")])),
    grounds(fact),
    others.length > 0 &&
      h(
        "details",
        h("summary", `Stated in ${counted(others.length, "more place")}`),
        others.slice(0, STATEMENTS).map(grounds),
      ),
  ]);
}

function grounds(fact) {
  if (fact.inferred_from) {
    return fact.inferred_from.map((one) =>
      quotation(one, [], `inferred from ${one.src_name} ${spoken(one.type)} ${one.tgt_name}`),
    );
  }
  return quotation(fact, [], fact.model === "asserted" ? "asserted by hand" : `by ${fact.method}`);
}

function mention(one) {
  return quotation(one, [one.text]);
}

function happening(event) {
  const audit = event.id.startsWith("d-") && h("a", { href: href("decision", { id: event.id }) }, "Audit");
  const [who, ...whom] = event.type ? event.what.split(` ${event.type} `) : [event.what];
  const what = [
    h("strong", who),
    whom.map((part) => [" ", h("span.verb", spoken(event.type)), " ", h("strong", part)]),
  ];
  return h(
    "li",
    h("time", event.date ?? "undated"),
    h("div", h("p", h("span.tag", event.kind), " ", what), quotation(event, [], audit)),
  );
}
