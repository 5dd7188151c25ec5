// Tasks, events and the workspace's own records, by owner or by call.

import { here, parameters } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { filters, pager, paging } from "../parts/controls.js";
import { recordRow } from "../parts/facts.js";
import { heading, rows } from "../parts/layout.js";
import { empty, region } from "../parts/states.js";
import { abridged, number } from "../parts/words.js";

const [PAGE, GROUPS] = [25, 20];
const NOBODY = "nobody";
const UNGROUPED = { group: null, groups_offset: null };

export function records(page) {
  const grouping = () => (parameters().by === "call" ? "document" : "owner");

  const groups = region(page, async (signal) => {
    const { kind, group, containing } = parameters();
    const by = grouping();
    const wanted = { by, kind, containing, ...paging(GROUPS, "groups_offset") };
    const { items, total } = await get("record-groups", wanted, signal);
    const link = (id, name, tally) =>
      h(
        "a",
        { href: here({ group: id, offset: null }), "aria-current": id === group },
        h("span", { title: by === "document" ? id : name }, abridged(name, 64)),
        h("small", tally),
      );
    const links = items.map(({ id, name, date, count, open }) =>
      link(id ?? NOBODY, name ?? id ?? "No owner", [date && `${date} · `, `${number(open)} open of ${number(count)}`]),
    );
    return [
      h(
        "nav.choices",
        { "aria-label": "Groups", class: by === "document" && "tall" },
        link(undefined, by === "owner" ? "Everyone" : "Every call"),
        links,
      ),
      containing && !total && h("p.muted", `No ${by === "owner" ? "owner" : "call"} matches “${containing}”.`),
      pager(groups, total, GROUPS, "groups_offset"),
    ];
  });

  const list = region(page, async (signal) => {
    const { kind, status, group } = parameters();
    const whose = group === NOBODY && grouping() === "owner" ? { unowned: true } : { [grouping()]: group };
    const { items, total } = await get("records", { kind, status, ...whose, by_due: true, ...paging(PAGE) }, signal);
    if (total) return [h("div.card", rows(items.map(recordRow))), pager(list, total, PAGE)];
    if (kind || status || group) return empty("Nothing matches", "Choose another group, class or status.");
    return empty("There are no tasks or events", "They come from lines such as “ACTION: Tavi to send the quote”.");
  });

  const make = filters(page, () => [groups, list].forEach((part) => part.reload()));
  const form = h(
    "div.filters",
    make.switcher(
      "by",
      "Grouping",
      [
        ["", "By owner"],
        ["call", "By call"],
      ],
      UNGROUPED,
    ),
    filters(page, groups.reload, "groups_offset").text("containing", "Find an owner or a call"),
    make.choice("kind", "Class", [
      ["", "Any"],
      ["Task", "Tasks"],
      ["Event", "Events"],
    ]),
    make.choice("status", "Status", [
      ["", "Any"],
      ["open", "Open"],
      ["done", "Done"],
      ["cancelled", "Cancelled"],
    ]),
  );
  return [
    heading(page, "Tasks and events", "Who is to do what, the soonest due first"),
    form,
    h("div.split", groups, list),
  ];
}
