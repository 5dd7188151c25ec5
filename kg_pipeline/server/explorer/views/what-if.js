// Trying a threshold and draft rules on everything that has been read, and then applying them.

import { ask, caughtUp, get, write } from "../api.js";
import { fill, h } from "../dom.js";
import { graph } from "../following.js";
import { debounced } from "../parts/controls.js";
import { heading } from "../parts/layout.js";
import { loading, notice, region } from "../parts/states.js";
import { counted } from "../parts/words.js";
import { changes } from "../what-if/changes.js";
import { dial } from "../what-if/dial.js";
import { Draft } from "../what-if/draft.js";
import { editor } from "../what-if/editor.js";
import { SCORES, scores } from "../what-if/scores.js";
import { keepThresholds, versions } from "../what-if/versions.js";

const [FIRST, MOST] = [20, 1000];

export function whatIf(page) {
  const status = h("div", { role: "status", tabindex: -1 });
  let draft;
  // It does not follow, so that Apply is refused after another's edit, and does not replace one that has just come up.
  const body = region(
    page,
    async (signal) => {
      draft = new Draft(await get("configuration", {}, signal));
      return workbench({ ...page, signal }, draft, { apply, discard, restore });
    },
    { follows: false },
  );

  function tell(...content) {
    fill(status, content).focus();
  }

  function discard() {
    Draft.discard();
    fill(status);
    body.reload();
  }

  async function restore(load) {
    try {
      const left = draft.restore(await load());
      await body.reload();
      const told = draft.isEmpty
        ? "That is what the files have now."
        : "That version is now your draft. Apply restores it.";
      const exception = left.length > 0 && ` It leaves ${left.join(" and ")} alone, which is outside rules/.`;
      tell(notice("info", [told, exception]));
    } catch (error) {
      tell(notice("bad", error.message));
    }
  }

  /** `version` is that of the configuration on which the change was tried, so another's edit is never overwritten unseen. */
  async function apply(change, version, reversal = null) {
    body.inert = true;
    try {
      tell(loading("Applying…"));
      const done = await write("apply", { ...change, version });
      if (change.threshold !== null || Object.keys(change.talk).length) keepThresholds(draft.saved);
      // Once the view has been left, the URL is another's, and a draft that equals the files drops itself.
      if (reversal && !page.signal.aborted) Draft.discard();
      const problem = await caughtUp(page.signal);
      const told = `${reversal ? "Applied to" : "Reverted"} ${done.changed.join(" and ") || "nothing"}.`;
      const back = reversal && h("button.small", { onclick: () => apply(reversal, done.version) }, "Revert");
      tell(
        notice(
          problem ? "warning" : "good",
          `${told} ${problem ? "But the run had a problem." : "The graph is up to date."}`,
          back,
        ),
      );
    } catch (error) {
      const overtaken =
        "Nothing was written, as the settings or the rules have been edited meanwhile. Look again at what would change.";
      tell(notice("bad", error.kind === "conflict" ? overtaken : error.message));
    }
    await body.reload();
    body.inert = false;
  }

  return [
    heading(
      page,
      "What if",
      "Re-decide all that has been read. Nothing is extracted again, and nothing is written until you apply.",
      h("button", { onclick: () => body.querySelector(".versions")?.scrollIntoView() }, "Earlier versions"),
    ),
    status,
    body,
  ];
}

function workbench(page, draft, { apply, discard, restore }) {
  const summary = h("p");
  const applying = h(
    "button.primary",
    { onclick: () => apply(draft.change, draft.saved.version, draft.reversal) },
    "Apply",
  );
  const discarding = h("button", { onclick: discard }, "Discard");
  const rules = editor(draft, changed);
  let [limit, latest] = [FIRST, null];
  /** The server finishes a trial even if nobody waits for it, so only one is ever sent, and then the newest. */
  let underWay = Promise.resolve();

  const preview = region(page, async (signal) => {
    const { change, isEmpty } = draft;
    const settle = (result) => JSON.stringify(change) === JSON.stringify(draft.change) && describe(result);
    const mistake = await mistakeIn(change, signal);
    rules.mark(mistake);
    if (mistake) {
      settle({ problem: mistake });
      return [
        notice("warning", "The rules have a mistake, so they cannot be tried yet."),
        latest && h("div.stack.outdated", { inert: true }, latest),
      ];
    }
    await underWay;
    signal.throwIfAborted();
    const trial = ask("diff", change, { limit }, page.signal);
    underWay = trial.catch(() => settle({ problem: "It could not be tried." }));
    const found = await trial;
    signal.throwIfAborted();
    settle(found);
    return (latest = changes(found, isEmpty, limit < MOST ? showMore : null));
  });
  graph.addEventListener("changed", () => draft.isEmpty || preview.reload(), { signal: page.signal });
  const keep = debounced(page, () => Draft.keep(draft.change));
  const retry = debounced(page, keepUp);
  let [isTrying, isBehind] = [false, false];

  /** Each answer is shown before the newest draft is tried, so that a slider is answered while it moves. */
  async function keepUp() {
    isBehind = true;
    if (isTrying) return;
    isTrying = true;
    while (isBehind && !page.signal.aborted) {
      isBehind = false;
      await preview.reload();
    }
    isTrying = false;
  }

  /** What is typed is tried only after a pause, since half of it means something else. */
  function changed({ isTyped = true } = {}) {
    limit = FIRST;
    preview.ariaBusy = "true";
    describe(null);
    keep();
    if (isTyped) retry();
    else keepUp();
  }

  function showMore() {
    limit = Math.min(limit * 5, MOST);
    preview.reload();
  }

  /** `outcome` is null until the change has been tried, then {totals} or {problem}. Only what was seen can be applied. */
  function describe(outcome) {
    applying.disabled = draft.isEmpty || !outcome?.totals || Boolean(page.whyReadOnly);
    discarding.disabled = draft.isEmpty;
    if (outcome?.problem) return fill(summary, h("span.problem", outcome.problem));
    if (draft.isEmpty) return fill(summary, h("span.muted", "No change yet."));
    const { threshold, talk, rule_files } = draft.change;
    const parts = [
      threshold !== null && `Threshold ${draft.saved.threshold} → ${threshold}`,
      ...Object.entries(talk).map(([name, value]) => `${SCORES[name]} ${value}`),
      ...Object.keys(rule_files),
    ];
    const effect = outcome ? inShort(outcome) : [h("span.spinner"), " Trying it…"];
    fill(summary, h("strong", parts.filter(Boolean).join(", ")), h("span.muted", effect));
  }

  describe(null);
  const controls = [dial(page, draft, changed), scores(draft, changed), rules.element];
  return [
    page.whyReadOnly && notice("info", `You can try changes here, but not apply them. ${page.whyReadOnly}`),
    draft.overtaken.map((name) =>
      notice("warning", `${name} has been edited since you began your draft. Applying replaces that edit.`),
    ),
    h("div.workbench", h("div.stack", controls, versions(page, draft.saved, restore)), preview),
    h("div.applying", h("div", { role: "status" }, summary), discarding, applying),
  ];
}

async function mistakeIn({ rule_files }, signal) {
  try {
    await ask("rules/validate", { rule_files }, {}, signal);
    return null;
  } catch (error) {
    if (error.kind === "invalid") return error.message;
    throw error;
  }
}

function inShort({ totals: { merged, split, changed, verdicts, added, removed }, possible }) {
  const parts = [
    merged && counted(merged, "merge"),
    split && counted(split, "split"),
    changed && `other properties for ${counted(changed, "entity", "entities")}`,
    verdicts && counted(verdicts, "changed verdict"),
    added && `${added} found`,
    removed && `${removed} lost`,
    possible.before !== possible.after && `${possible.after} to review`,
  ];
  return parts.filter(Boolean).join(", ") || "Nothing would change";
}
