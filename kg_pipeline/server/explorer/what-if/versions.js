// Earlier rules and thresholds, to be brought back as a draft. The log has the rules; only this browser has the rest.

import { workspace } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { pager, paging } from "../parts/controls.js";
import { card, meta, rows } from "../parts/layout.js";
import { region } from "../parts/states.js";
import { ago, clipped, counted } from "../parts/words.js";
import { SCORES } from "./scores.js";

const KEY = `kg.thresholds.${workspace}`;
const PAGE = 5;
const CHANGES = ["added", "changed", "removed", "switched_on", "switched_off"];

function kept() {
  return JSON.parse(localStorage.getItem(KEY)) ?? [];
}

function described({ threshold, talk }) {
  const ofTalk = Object.entries(talk ?? {}).map(([name, value]) => `${SCORES[name].toLowerCase()} ${value}`);
  return [`Threshold ${threshold}`, ...ofTalk].join(", ");
}

/** Call it with the configuration that a change of thresholds has just replaced. */
export function keepThresholds({ threshold, talk }) {
  const replaced = { threshold, talk, at: new Date().toISOString() };
  localStorage.setItem(
    KEY,
    JSON.stringify([replaced, ...kept().filter((one) => described(one) !== described(replaced))]),
  );
}

/** `restore` gets a function that resolves to {threshold, talk} or to {files}. */
export function versions(page, saved, restore) {
  function row(what, about, load) {
    const button =
      load && h("button.small", { onclick: () => restore(load), "aria-label": `Restore: ${what}` }, "Restore");
    return h("div.line.centred", h("div", h("p", what), meta(about)), button ?? h("span.tag", "in force"));
  }

  function ofRules(one) {
    const parts = CHANGES.filter((how) => one[how].length).map(
      (how) => `${how.replace("_", " ")} “${one[how].join("”, “")}”`,
    );
    const about = [ago(one.at), one.by.length > 0 && `by ${one.by.join(" and ")}`];
    const load = async () => ({ files: (await get("rules/version", { version: one.version })).files });
    return row(
      clipped([counted(one.rules.length, "rule"), ...parts].join(", "), 160),
      about,
      one.current ? null : load,
    );
  }

  const rules = region(page, async (signal) => {
    const part = paging(PAGE, "versions");
    const { items, total } = await get("rules/history", part, signal);
    // The log begins with the first rule.
    const none = part.offset + PAGE >= total ? [row("No rules", "at first", async () => ({ files: {} }))] : [];
    if (!total) return card("Versions of the rules", h("p.muted", "No rule has been in force yet."));
    return card("Versions of the rules", rows([...items.map(ofRules), ...none]), pager(rules, total, PAGE, "versions"));
  });
  const thresholds = kept()
    .filter((one) => described(one) !== described(saved))
    .map((one) => row(described(one), ["replaced from this browser", ago(one.at)], async () => one));
  return h("div.stack.versions", thresholds.length > 0 && card("Earlier thresholds", rows(thresholds)), rules);
}
