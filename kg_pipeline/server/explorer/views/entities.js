// The list of entities.

import { parameters } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { filters, pager, paging } from "../parts/controls.js";
import { entityLink, typeTag } from "../parts/facts.js";
import { heading, table } from "../parts/layout.js";
import { empty, region } from "../parts/states.js";
import { clipped, number } from "../parts/words.js";

const PAGE = 50;

export function entities(page) {
  const list = region(page, async (signal) => {
    const { containing, type } = parameters();
    const { items, total } = await get("entities", { containing, type, ...paging(PAGE) }, signal);
    if (!total && (containing || type)) return empty("No entity matches", "Try part of a name, or any type.");
    if (!total) return empty("There are no entities", "Add notes to the folder, and read them from the overview.");
    const cells = items.map((entity) => [
      [entityLink(entity.id, entity.name), h("span.aside", clipped(entity.aliases.join(", "), 90))],
      typeTag(entity.type),
      number(entity.mentions),
    ]);
    return [table(["Name", "Type", "Mentions"], cells), pager(list, total, PAGE)];
  });
  const make = filters(page, list.reload);
  const types = ({ entity_types = {} }) => [
    ["", "Any"],
    ...Object.entries(entity_types).map(([type, count]) => [type, `${type} (${number(count)})`]),
  ];
  const form = h("div.filters", make.text("containing", "Name or alias"), make.choice("type", "Type", types));
  return [heading(page, "Entities", "The most mentioned first"), form, list];
}
