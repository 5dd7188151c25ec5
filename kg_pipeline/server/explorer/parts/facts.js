// Entities, evidence and records, shown the same way in every view.

import { href } from "../address.js";
import { h } from "../dom.js";
import { meta } from "./layout.js";
import { readable } from "./markdown.js";
import { fingerprint } from "./spans.js";
import { abridged, spoken, valueText } from "./words.js";

const HUES = new Map([
  ["person", 262],
  ["organization", 160],
  ["location", 55],
  ["topic", 320],
  ["other", 215],
]);
const STRUCTURE = ["document", "folder", "tag", "url"];

export function isStructure(type) {
  return STRUCTURE.includes(type);
}

/** A type has the same colour everywhere, and structure is nearly grey. */
export function colourOf(type) {
  const hue = HUES.get(type) ?? [...type].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 7);
  return { "--hue": isStructure(type) ? 260 : hue, "--chroma": isStructure(type) ? 0.02 : 0.15 };
}

export function typeTag(type) {
  return h("span.type", { style: colourOf(type) }, type);
}

/** An emitted decision's party may have no entity. */
export function entityLink(id, name) {
  return id ? h("a.entity", { href: href("entity", { name: id }) }, name) : h("span.entity", name);
}

/** A mention's quote is its whole line. Where the span's own words are not at hand, the document's page adds them. */
export function evidenceHref({ document, start, end, quote, text }) {
  const words = [quote, text].find((one) => one && [...one].length === end - start);
  return href("document", { id: document, start, end, words: words && fingerprint(words) });
}

/** A link to the sentence, for anything that has a document, and one to where that came from. */
export function citation(place) {
  if (!place.document) return null;
  const within = place.page ? `, page ${place.page}` : place.line ? `:${place.line}` : "";
  const name = abridged(place.document, 52) + within;
  return [h("a.citation", { href: evidenceHref(place), title: place.document }, name), original(place)];
}

/** A document may give any address, so only the web's can be followed, and the link says where it leads. */
export function original({ link, document }) {
  if (!link || link === document) return null;
  if (!/^https?:\/\//i.test(link) || !URL.canParse(link)) return h("span.address", { title: link }, link);
  const attributes = { href: link, title: link, target: "_blank", rel: "noopener noreferrer" };
  return h("a.original", attributes, `Open on ${new URL(link).host}`);
}

export function quoted(text, marked = []) {
  return text && h("blockquote", withMarks(readable(text), marked));
}

export function quotation(place, marked = [], ...more) {
  return h("div.evidence", quoted(place.quote, marked), meta(citation(place), place.speaker, place.at, more));
}

export function triple(fact, type = fact.type) {
  return [
    entityLink(fact.src, fact.src_name),
    " ",
    h("span.verb", spoken(type)),
    " ",
    entityLink(fact.tgt, fact.tgt_name),
  ];
}

/** The text with each of the words marked where a word begins with it. */
export function withMarks(text, words) {
  const escaped = words.filter(Boolean).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  if (!escaped.length) return text;
  const parts = text.split(new RegExp(`(?<![\\p{L}\\p{N}])(${escaped.join("|")})`, "iu"));
  return parts.map((part, n) => (n % 2 ? h("mark", part) : part));
}

export function recordRow(record) {
  const { status, owner, ...fields } = record.fields;
  const shown = Object.entries(fields).filter(
    ([name, value]) => value !== null && !(name.endsWith("_as_written") && fields[name.replace("_as_written", "")]),
  );
  // The Swedish format is ISO's, and this is the reader's own day.
  const state =
    status === "open" && fields.due && fields.due < new Date().toLocaleDateString("sv") ? "overdue" : status;
  return [
    h("div.line", h("strong", record.title), h("span.tag", { "data-status": state }, state ?? record.class)),
    meta(
      (record.owner_name ?? owner) && entityLink(record.owner, record.owner_name ?? owner),
      shown.map(([name, value]) => `${spoken(name.replace("_as_written", ""))} ${valueText(value)}`),
      citation(record),
    ),
  ];
}

/** Why two names are, or would be, one entity. */
export function mergeReason({ name, into, score, reason }) {
  return [
    score !== null && h("span.score", score.toFixed(2)),
    " ",
    h("strong", name),
    " and ",
    h("strong", into),
    `: ${reason}`,
  ];
}
