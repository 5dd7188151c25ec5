// A document as plain text, with a fact's sentence highlighted. Spans count code points, and strings do not.

import { here, href, parameters, remember, wholeNumber } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { colourOf, original } from "../parts/facts.js";
import { judging } from "../parts/judge.js";
import { card, heading, meta, rows } from "../parts/layout.js";
import { readable } from "../parts/markdown.js";
import { fingerprint, occurrences, selectedSpan } from "../parts/spans.js";
import { empty, notice, region } from "../parts/states.js";
import { auditLink, verdict } from "../parts/verdicts.js";
import { clipped, number } from "../parts/words.js";

const [PAGE, CONTEXT, LONGEST, WHOLE] = [20_000, 4_000, 200_000, 1_000_000];

export function documentView(page) {
  page.entitle("Document");
  const { id } = parameters();
  if (!id) return empty("No document is named", h("a", { href: href("documents") }, "Choose one from the list"));
  const judge = judging(page, () => body.reload());
  const marking = h("button", { disabled: true, onclick: mark }, "Mark as a decision");
  const tools = !page.whyReadOnly && card("Missed one?", h("p.muted", "Select its words."), marking, judge.status);
  const follow = () => (marking.disabled = !selectedSpan(body));
  document.addEventListener("selectionchange", follow, { signal: page.signal });

  function mark() {
    judge.send("mark", { document: id, ...selectedSpan(body) }, "Marked as a decision. The rules have judged it.");
    getSelection().removeAllRanges();
  }

  const body = region(page, async (signal) => {
    const { found, span, told, link } = await cited(id, signal);
    const points = [...found.text];
    const slice = (from, to) => points.slice(Math.max(from - found.start, 0), to - found.start).join("");
    const about = meta(
      id,
      original({ link, document: id }),
      found.published_at,
      found.via,
      (found.tags ?? []).map((tag) => `#${tag}`),
    );
    return [
      heading(page, found.title || id, about),
      found.stale && notice("warning", "This is the last version that could be read. The overview says what failed."),
      told,
      h(
        "div.columns.reading",
        h("div.stack", parts(found), h("article.card.text", lines(found, points, slice, span)), parts(found)),
        findings(found, slice, span, tools),
      ),
    ];
  });
  body.addEventListener("shown", () => body.querySelector("mark")?.scrollIntoView({ block: "center" }), { once: true });
  return body;
}

/** The part of the document to show, and the span at which the link's words now stand, with a notice if they moved. */
async function cited(id, signal) {
  const [start, end, { words }] = [wholeNumber("start"), wholeNumber("end"), parameters()];
  const read = async (span, told, link) => {
    const found = await get("document", { id, ...partAround(span) }, signal);
    return { span, told, found, link: link ?? found.link };
  };
  if (!(start < end)) return read(null);
  const there = await get("document", { id, start, length: Math.min(end - start, WHOLE) }, signal);
  if (there.end === end && (!words || words === fingerprint(there.text))) {
    remember({ words: fingerprint(there.text) });
    return read({ start, end }, null, there.link);
  }
  const starts = words ? occurrences(await wholeText(id, signal), end - start, words) : [];
  if (!starts.length)
    return read(
      null,
      notice("warning", "The words that this link cited are gone. The document has been edited since."),
    );
  const nearest = starts.reduce((best, one) => (Math.abs(one - start) < Math.abs(best - start) ? one : best));
  const doubt = `The document has been edited. The cited words stand in ${starts.length} places, and the nearest is marked.`;
  const { link } = await get("document", { id, start: nearest, length: 0 }, signal);
  return read({ start: nearest, end: nearest + end - start }, starts.length > 1 && notice("info", doubt), link);
}

async function wholeText(id, signal, start = 0) {
  const { text, end, length } = await get("document", { id, start, length: WHOLE }, signal);
  return end < length ? text + (await wholeText(id, signal, end)) : text;
}

/** The part that the URL asks for, or else one that has the whole span with some text on either side. */
function partAround(span) {
  const from = wholeNumber("from");
  if (from !== undefined || !span || span.end <= PAGE) return { start: from ?? 0, length: PAGE };
  const length = Math.min(Math.max(PAGE, span.end - span.start + 2 * CONTEXT), LONGEST);
  return { start: Math.max(0, span.start - CONTEXT), length };
}

function parts({ start, end, length }) {
  if (!start && end === length) return null;
  return h(
    "div.pager",
    h("span", `Characters ${number(start + 1)}–${number(end)} of ${number(length)}`),
    start > 0 && h("a.button.small", { href: here({ from: Math.max(0, start - PAGE) }) }, "Earlier"),
    end < length && h("a.button.small", { href: here({ from: end }) }, "Later"),
  );
}

function lines(found, points, slice, span) {
  const made = [];
  const facts = [...found.decisions, ...found.records];
  for (let start = found.start; start < found.end;) {
    const at = points.indexOf("\n", start - found.start);
    const end = at < 0 ? found.end : found.start + at;
    const touches = (one) => one.start < end && one.end > start;
    const mentions = found.mentions.filter(touches);
    const text = (from, to) => withMentions(slice, from, to, mentions);
    const inLine = (offset) => Math.min(Math.max(offset, start), end);
    const [from, to] = span && touches(span) ? [inLine(span.start), inLine(span.end)] : [end, end];
    const fact = facts.find(touches);
    const attributes = { "data-line": found.line + made.length, "data-outcome": fact?.outcome, class: fact && "found" };
    const words = [text(start, from), from < to && h("mark", text(from, to)), text(to, end)];
    made.push(h("div", attributes, h("span", { "data-start": start }, words)));
    start = end + 1;
  }
  return made.length ? made : h("p.muted", "There is no text here.");
}

function withMentions(slice, start, end, mentions) {
  const pieces = [];
  let at = start;
  for (const mention of mentions) {
    const [from, to] = [Math.max(mention.start, at), Math.min(mention.end, end)];
    if (from >= to) continue;
    const link = { href: href("entity", { name: mention.entity }), title: mention.type, style: colourOf(mention.type) };
    pieces.push(slice(at, from), h("a.mention", link, slice(from, to)));
    at = to;
  }
  return [...pieces, slice(at, end)];
}

function findings(found, slice, span, tools) {
  const facts = [...found.decisions, ...found.records].sort((one, other) => one.start - other.start);
  const listed = facts.map(({ id, start, end, outcome, class: kind }) => [
    h(
      "a.plain",
      {
        href: here({ start, end, words: null, from: found.start }),
        "aria-current": start === span?.start && end === span?.end,
      },
      clipped(readable(slice(start, end)), 120),
    ),
    outcome ? meta(verdict(outcome), auditLink(id)) : meta(h("span.tag", kind)),
  ]);
  const title = found.start || found.end < found.length ? "Found in this part" : "Found here";
  const whose = h("p.meta", found.title || found.id);
  const list = listed.length ? rows(listed) : h("p.muted", "No decision, task or event.");
  return h("aside.stack", tools, card(title, whose, list));
}
