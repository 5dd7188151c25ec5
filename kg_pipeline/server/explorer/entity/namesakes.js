// Telling apart the entities that one name may mean.

import { get } from "../api.js";
import { h } from "../dom.js";
import { entityLink, quotation, typeTag } from "../parts/facts.js";
import { card, heading, rows } from "../parts/layout.js";
import { counted } from "../parts/words.js";

/** A row for each, with a sentence that names it, since the name alone does not say who it is. */
export function candidates(ids, signal, action = () => null) {
  return Promise.all(
    ids.map(async (id) => {
      const found = await get("entity", { name: id, limit: 1 }, signal);
      const [first] = found.mentions;
      return [
        h("div.line.centred", h("p", entityLink(id, found.name), " ", typeTag(found.type)), action(found)),
        first && quotation(first, [first.text], `in ${counted(found.totals.documents, "document")}`),
      ];
    }),
  );
}

/** The choice that the server's refusal of an ambiguous name lists. Any other error is thrown again. */
export async function choiceOf(page, name, error, signal) {
  const ids = error.kind === "invalid" && error.message.match(/\be-[0-9a-f]{16}\b/g);
  if (!ids) throw error;
  return [heading(page, name), card("Which one do you mean?", rows(await candidates(ids, signal)))];
}
