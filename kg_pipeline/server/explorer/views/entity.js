// All that is known of an entity.

import { href, parameters, remember } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { neighbourhood } from "../graph/neighbourhood.js";
import { filters, pager, paging } from "../parts/controls.js";
import { entityLink, mergeReason, quotation, recordRow, triple, typeTag, withMarks } from "../parts/facts.js";
import { card, definitions, heading, meta, rows } from "../parts/layout.js";
import { empty, notice, region } from "../parts/states.js";
import { decisionRow } from "../parts/verdicts.js";
import { counted, number, spoken, valueText } from "../parts/words.js";

const [PAGE, MOST] = [25, 1000];
const [ALIASES, STATEMENTS, LEADING] = [8, 50, 5];

export function entity(page) {
  page.entitle("Entity");
  const { name } = parameters();
  if (!name) return empty("No entity is named", h("a", { href: href("entities") }, "Choose one from the list"));
  return region(page, async (signal) => {
    const graph = neighbourhood(page, name);
    const found = await get("entity", { name, limit: PAGE }, signal);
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
      heading(page, found.name, about),
      others.length > 0 && notice("info", ["Others go by this name: ", others]),
      properties && h("div.card", properties),
      standsNow(found),
      graph,
      details(page, found),
    ];
  });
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

function details(page, first) {
  let [found, limit] = [first, PAGE];

  /** Facts and mentions come best first, as many as are asked for. */
  function more(shown, total) {
    if (shown >= total) return null;
    const told = h(
      "span",
      `${number(shown)} of ${number(total)}${limit < MOST ? "" : ". The timeline and the graph go on."}`,
    );
    function onclick() {
      limit = Math.min(limit * 4, MOST);
      panel.reload();
    }
    return h("div.pager", told, limit < MOST && h("button.small", { onclick }, "Show more"));
  }

  const opening = first.totals.relations ? null : ["decisions", "tasks", "mentions"].find((tab) => first.totals[tab]);
  if (opening && !parameters().tab) remember({ tab: opening });

  let loaded = limit;
  const panel = region(page, async (signal) => {
    if (loaded !== limit) [found, loaded] = [await get("entity", { name: first.id, limit }, signal), limit];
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
        return listOf(
          found.merges.map((merge) => h("p", mergeReason(merge))),
          "No other name was merged into it",
        );
      default:
        return [
          listOf(facts(found.relations), "No relation is stated"),
          more(found.relations.length, totals.relations),
        ];
    }
  });

  const { totals } = first;
  const tabs = [
    ["", "Facts", totals.relations],
    ["timeline", "Timeline"],
    ["decisions", "Decisions", totals.decisions],
    ["tasks", "Tasks", totals.tasks],
    ["mentions", "Mentions", totals.mentions],
    ["names", "Aliases", first.merges.length],
  ].map(([tab, label, count]) => [tab, [label, count > 0 && h("span.count", number(count))]]);
  return [filters(page, panel.reload).switcher("tab", "What to show", tabs), panel];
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
      quotation(one, `inferred from ${one.src_name} ${spoken(one.type)} ${one.tgt_name}`),
    );
  }
  return quotation(fact, fact.model === "asserted" ? "asserted by hand" : `by ${fact.method}`);
}

function mention(one) {
  return quotation({ ...one, quote: withMarks(one.quote, [one.text]) });
}

function happening(event) {
  const audit = event.id.startsWith("d-") && h("a", { href: href("decision", { id: event.id }) }, "Audit");
  return h(
    "li",
    h("time", event.date ?? "undated"),
    h("div", h("p", h("span.tag", event.kind), " ", h("strong", event.what)), quotation(event, audit)),
  );
}
