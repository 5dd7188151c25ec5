// Search among passages, entities or decisions.

import { parameters, remember } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { filters } from "../parts/controls.js";
import { citation, entityLink, evidenceHref, typeTag, withMarks } from "../parts/facts.js";
import { heading, meta, rows } from "../parts/layout.js";
import { readable } from "../parts/markdown.js";
import { empty, region } from "../parts/states.js";
import { decisionRow } from "../parts/verdicts.js";
import { clipped, counted } from "../parts/words.js";

const KINDS = [
  ["", "Passages"],
  ["entities", "Entities"],
  ["decisions", "Decisions"],
];
const [FIRST, MOST] = [15, 100];
const EXCERPT = 260;

export function search(page) {
  const results = region(page, async (signal) => {
    const { q, among, since, until } = parameters();
    const k = parameters().more ? MOST : FIRST;
    if (!q)
      return empty(
        "Search the workspace",
        "Type a name, a few words or a question. The / key leads here from anywhere.",
      );
    const [{ items }, named] = await Promise.all([
      get("search", { q, among, since, until, k }, signal),
      among ? null : get("entities", { containing: q, limit: 6 }, signal),
    ]);
    const shortcuts = named?.total > 0 && h("div.shortcuts", named.items.map(shortcut));
    if (!items.length)
      return [shortcuts, empty(`Nothing matches “${q}”`, "Try other words, another kind of result or wider dates.")];
    const words = q.split(/[^\p{L}\p{N}]+/u).filter((word) => word.length > 2);
    const draw = { entities: entityHit, decisions: decisionRow }[among] ?? ((hit) => passageHit(hit, words));
    const more = items.length === k && k < MOST && h("button", { onclick: showMore }, "Show more");
    const hits = [rows(items.map(draw)), more && h("div.pager", more)];
    if (items.some(({ matched }) => matched.includes("keywords"))) return [shortcuts, h("div.card", hits)];
    // No score tells a paraphrase from nonsense, which has nearest neighbours too.
    const ontoggle = ({ target }) => page.signal.aborted || remember({ near: target.open ? "true" : null });
    return [
      shortcuts,
      empty(`Nothing has the words “${q}”`, "Check the spelling, or look at what is nearest in meaning."),
      h(
        "details.card",
        { open: Boolean(parameters().near), ontoggle },
        h("summary", "Nearest in meaning, which may be unrelated"),
        hits,
      ),
    ];
  });

  function showMore() {
    remember({ more: "true" });
    results.reload();
  }

  const make = filters(page, () => (remember({ more: null, near: null }), results.reload()));
  const form = h(
    "div.filters",
    { role: "search" },
    make.text("q", "Words", { autofocus: !parameters().q, maxlength: 4000, class: "large" }),
    h("div.break"),
    make.switcher("among", "Kind of result", KINDS),
    make.day("since", "From"),
    make.day("until", "Until"),
  );
  return [heading(page, "Search", "By keywords, by meaning and through the graph"), form, results];
}

function shortcut(entity) {
  return h("span.shortcut", entityLink(entity.id, entity.name), typeTag(entity.type));
}

function entityHit(entity) {
  return [
    h("div.line", entityLink(entity.id, entity.name), typeTag(entity.type)),
    meta(counted(entity.mentions, "mention"), entity.aliases.length > 0 && `also ${entity.aliases.join(", ")}`),
  ];
}

function passageHit(hit, words) {
  const place = hit.sentence ?? hit;
  return [
    h("a.entity", { href: evidenceHref(place) }, hit.title ?? hit.document),
    h("p", excerpt(hit, words)),
    meta(
      citation(place),
      place.speaker,
      hit.matched.length > 0 && `by ${hit.matched.join(" and ")}`,
      hit.via && `through ${hit.via.name}`,
    ),
  ];
}

/** The sentence that matches, and what follows it as far as there is room. */
function excerpt({ text, start, sentence }, words) {
  const [said, after] = sentence
    ? [readable(sentence.quote), [...text].slice(sentence.end - start).join("")]
    : ["", text];
  // A transcript may have no full stops.
  const at = said.length > EXCERPT ? words.map((word) => said.toLowerCase().indexOf(word.toLowerCase())) : [];
  const from = Math.min(...at.filter((one) => one >= 0)) - EXCERPT / 4;
  const shown = from > 0 && from < Infinity ? `… ${said.slice(from).replace(/^\S{0,30}\s/, "")}`.toWellFormed() : said;
  const room = EXCERPT - shown.length;
  const rest = room > 20 && clipped(readable(after).replace(/([^.!?:])\n(?!\p{Ll})/gu, "$1 · "), room);
  return [withMarks(clipped(shown, EXCERPT), words), " ", rest && h("span", { class: sentence && "muted" }, rest)];
}
