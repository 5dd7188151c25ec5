// Merging an entity with another, and parting from it a name or one document's use of a name.

import { parameters } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { filters } from "../parts/controls.js";
import { isStructure, mergeReason, quotation } from "../parts/facts.js";
import { pastJudgement } from "../parts/judge.js";
import { card, rows } from "../parts/layout.js";
import { region } from "../parts/states.js";
import { number } from "../parts/words.js";
import { candidates } from "./namesakes.js";

const CANDIDATES = 6;

/** `profile()` gives the entity as it is now. This gives a function that draws the tab, keeping what was typed. */
export function names(page, profile, judge) {
  function button(text, label, route, a, b, told) {
    const onclick = () => judge.send(route, { a, b }, told);
    return !page.whyReadOnly && h("button.small", { onclick, "aria-label": `${text}: ${label}` }, text);
  }

  const others = region(page, async (signal) => {
    const { id, name, namesakes } = profile();
    const { other } = parameters();
    const listed = other ? await get("entities", { containing: other, limit: 100 }, signal) : { items: namesakes };
    const found = listed.items.filter((one) => one.id !== id && !isStructure(one.type));
    if (!found.length) return other && h("p.muted", "No other person or thing has such a name.");
    const merge = (one) => button("Merge", one.name, "merge", one.id, id, `${one.name} and ${name} are now one.`);
    const ids = found.slice(0, CANDIDATES).map((one) => one.id);
    return [
      rows(await candidates(ids, signal, merge)),
      found.length > CANDIDATES && h("p.muted", `These are the ${number(CANDIDATES)} most mentioned. Type more.`),
    ];
  });
  const field = filters(page, others.reload).text("other", "Its other name", { placeholder: "Such as a former name" });
  const merging = card("Is it the same as another?", h("div.filters", field), others);

  function merged(merge) {
    const { id, name } = profile();
    // The entity's own name may be a namesake's too.
    const [a, b] = [merge.name, merge.into].map((one) => (one === name ? id : one));
    const both = `${merge.name} and ${merge.into}`;
    const part = a !== b && button("Part", both, "separate", a, b, `${both} are now kept apart.`);
    return h("div.line.centred", h("p", mergeReason(merge)), part);
  }

  function use(mention) {
    const { text, document } = mention;
    const where = `${text} in ${document}`;
    const part = button("Part", where, "separate", `${text}@${document}`, profile().id, `${where} is now another.`);
    return h("div.line.centred", quotation(mention, [text]), part);
  }

  return async (signal, more) => {
    const { id, merges, mentions } = profile();
    const [{ judgements }] = await Promise.all([get("why", { id }, signal), others.reload()]);
    const uses = [...Map.groupBy(mentions, ({ text, document }) => `${text}@${document}`).values()];
    const past = judgements.toReversed().map((one) => pastJudgement(one, !page.whyReadOnly && judge.undo));
    return [
      past.length > 0 && card("Past judgements", rows(past)),
      merging,
      merges.length > 0 && card("Is one of these names another's?", rows(merges.map(merged))),
      uses.length > 1 && card("Does one of these documents mean another?", rows(uses.map(([one]) => use(one))), more),
    ];
  };
}
