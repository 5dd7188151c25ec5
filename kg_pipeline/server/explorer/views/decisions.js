// The list of decisions.

import { parameters } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { filters, pager, paging } from "../parts/controls.js";
import { heading, rows } from "../parts/layout.js";
import { empty, region } from "../parts/states.js";
import { OUTCOMES, decisionRow } from "../parts/verdicts.js";

const PAGE = 25;

export function decisions(page) {
  const list = region(page, async (signal) => {
    const { outcome, about, approver, since, until, active_on, current } = parameters();
    const wanted = { outcome, about, approver, since, until, active_on, current };
    const { items, total } = await get("decisions", { ...wanted, newest_first: true, ...paging(PAGE) }, signal);
    if (total) return [h("div.card", rows(items.map(decisionRow))), pager(list, total, PAGE)];
    if (Object.values(wanted).some(Boolean)) return empty("No decision matches", "Choose All, or clear a filter.");
    return empty("There are no decisions", "They come from sentences such as “RESOLVED: ship it”, and from `kg emit`.");
  });
  const make = filters(page, list.reload);
  const aName = { whole: true, placeholder: "A name, then Enter" };
  const form = h(
    "div.filters",
    make.switcher("outcome", "Verdict", [["", "All"], ...Object.entries(OUTCOMES)]),
    make.switcher("current", "History", [["", "With superseded"], ["true", "Current only"]]),
    make.text("about", "About", aName),
    make.text("approver", "Approved by", aName),
    make.day("since", "Decided from"),
    make.day("until", "Decided until"),
    make.day("active_on", "In force on"),
  );
  return [heading(page, "Decisions", "The newest first, each with its verdict"), form, list];
}
