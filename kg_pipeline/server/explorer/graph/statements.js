// The sentences behind an edge, which stands for all that say the same.

import { href, parameters } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { quotation } from "../parts/facts.js";
import { rows } from "../parts/layout.js";
import { decisionRow } from "../parts/verdicts.js";
import { number } from "../parts/words.js";

const MOST = 1000;

/** `ends` are the edge's two nodes. */
export async function statementsOf(edge, ends, signal) {
  const [rarer] = ends.toSorted((one, other) => one.mentions - other.mentions);
  const found = await (edge.kind === "decision" ? decisions(edge, rarer, signal) : facts(edge, signal));
  const rest = h("a", { href: href("entity", { name: rarer.id }) }, `The page of ${rarer.name} has more.`);
  return [rows(found), found.length < edge.statements && h("p.muted", `${number(found.length)} are shown. `, rest)];
}

async function decisions(edge, end, signal) {
  const { src, tgt, type, polarity, needs_review } = edge;
  const wanted = { about: end.id, needs_review, as_of: parameters().as_of, newest_first: true, limit: MOST };
  const { items } = await get("decisions", wanted, signal);
  const isAlike = (one) =>
    one.src === src && one.tgt === tgt && one.relation_type === type && one.polarity === polarity;
  return items.filter((one) => isAlike(one) && one.outcome !== "REJECT").map(decisionRow);
}

async function facts(edge, signal) {
  const found = await get("why", { id: edge.id }, signal);
  return [found, ...found.also].map((one) => quotation(one, [], !one.document && "in no document"));
}
