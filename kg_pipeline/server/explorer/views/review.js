// The queue of flagged decisions, doubtful merges and possible decisions, to be worked by keyboard.

import { href, parameters, remember } from "../address.js";
import { caughtUp, get, write } from "../api.js";
import { fill, h, isTyping } from "../dom.js";
import { filters, pager, paging } from "../parts/controls.js";
import { citation, entityLink, quotation, withMarks } from "../parts/facts.js";
import { card, heading, meta, rows } from "../parts/layout.js";
import { empty, loading, notice, region } from "../parts/states.js";
import { auditLink, headline, money, objections, particulars, statement, verdict } from "../parts/verdicts.js";
import { ago, clipped, counted, number, percent } from "../parts/words.js";

const [PAGE, RECENT] = [50, 8];
const KINDS = [
  ["", "All"],
  ["decision", "Flagged decisions"],
  ["merge", "Doubtful merges"],
  ["possible", "Possible decisions"],
];
/** For each kind of item and answer: the button, and what is said afterwards. */
const ANSWERS = {
  decision: { true: ["Accept", "Accepted"], false: ["Decline", "Declined"] },
  merge: { true: ["Same", "Merged"], false: ["Different", "Kept apart"] },
  possible: { true: ["A decision", "Now a decision"], false: ["No decision", "Dismissed"] },
};

export function review(page) {
  const isLocked = Boolean(page.whyReadOnly);
  const status = h("div", { role: "status" });
  const detail = h("section.card.item", { tabindex: -1, "aria-label": "The item to review" });
  const note = h("input", { maxlength: 4000, disabled: isLocked, onkeydown: leaveNote });
  /** The judgements made here, as {judgement, item}, which U takes back one by one. */
  const answered = [];
  let [items, buttons, position] = [[], [], 0];
  let writing = null;
  /** The item that a link asked for, which a long queue may not have on its first page. */
  let asked = parameters().item;

  const queue = region(page, async (signal) => {
    const listed = await get("reviews", { kind: parameters().kind, ...paging(PAGE) }, signal);
    if (listed.total && !listed.items.length) {
      remember({ offset: null });
      return queue.reload();
    }
    const isElsewhere = asked && !listed.items.some(({ id }) => id === asked);
    const wanted = isElsewhere && (await awaitingDecision(asked, signal));
    if (isElsewhere && !wanted)
      fill(
        status,
        notice("info", "The item of that link is not in this part of the queue. It may have been answered."),
      );
    asked = null;
    items = wanted ? [wanted, ...listed.items] : listed.items;
    if (!items.length && parameters().kind) {
      const { total } = await get("reviews", { limit: 1 }, signal);
      if (total) return empty("Nothing of this kind awaits review", `Under All: ${counted(total, "item")}.`);
    }
    if (!items.length) {
      const link = h("a", { href: href("what-if") }, "Try a stricter rule");
      return empty(
        "Nothing awaits review",
        "Decisions that a rule flags, names that nearly merged and sentences that may be decisions come here. ",
        link,
      );
    }
    buttons = items.map((item, n) =>
      h(
        "button",
        { onclick: () => select(n) },
        h("span", titleOf(item)),
        h("small", item.kind === "decision" ? "flagged" : item.score.toFixed(2)),
      ),
    );
    const choices = h("nav.choices", { "aria-label": `${number(listed.total)} to review` }, buttons);
    return h("div.split.queue", h("div.stack", choices, pager(queue, listed.total, PAGE)), detail);
  });
  queue.addEventListener("shown", () => {
    const named = items.findIndex(({ id }) => id === parameters().item);
    select(named < 0 ? position : named);
  });

  const recent = region(page, async (signal) => {
    const { items: standing, total } = await get("judgements", { in_force: true, ...paging(RECENT, "older") }, signal);
    const about = await Promise.all(standing.map((one) => one.decision && decisionOf(one.decision, signal)));
    const listing = standing.map((one, n) => judged(one, about[n], isLocked, undo));
    return total > 0 && card("Recent judgements", rows(listing), pager(recent, total, RECENT, "older"));
  });

  function select(wanted) {
    position = Math.max(0, Math.min(wanted, items.length - 1));
    const item = items[position];
    if (item?.id !== parameters().item) note.value = "";
    remember({ item: item?.id });
    if (!item) return;
    buttons.forEach((button, n) => (button.ariaCurrent = String(n === position)));
    const list = buttons[position].parentElement;
    list.scrollTop = buttons[position].offsetTop - list.clientHeight / 2;
    const choice = (selector, isAccepted, key) =>
      h(
        selector,
        { onclick: () => answer(isAccepted), disabled: isLocked },
        ANSWERS[item.kind][isAccepted][0],
        h("kbd", key),
      );
    const hadFocus = detail.contains(document.activeElement) || document.activeElement === document.body;
    fill(
      detail,
      { decision: flagged, merge: doubt, possible }[item.kind](item),
      h(
        "div.filters",
        choice("button.primary", true, "A"),
        choice("button", false, "D"),
        h("label.field.wide", h("span", "Note"), note),
      ),
    );
    if (hadFocus) detail.focus({ preventScroll: true });
  }

  /** One write at a time. A key pressed meanwhile would answer an item that has not been seen yet. */
  function change(action) {
    writing ??= (async () => {
      try {
        await action();
      } catch (error) {
        fill(status, notice("bad", error.message));
      }
      recent.reload();
      await queue.reload();
      writing = null;
    })();
  }

  function answer(isAccepted) {
    const item = items[position];
    if (!item || isLocked || queue.ariaBusy === "true" || !detail.isConnected) return;
    change(async () => {
      const { judgements } = await write("reviews", {
        answers: { [item.id]: isAccepted },
        note: note.value.trim() || null,
      });
      answered.push({ judgement: judgements[0].id, item });
      const back = h("button.small", { onclick: undoLast }, "Undo", h("kbd", "U"));
      fill(status, notice("good", h("span", `${ANSWERS[item.kind][isAccepted][1]}: ${titleOf(item)}`), back));
    });
  }

  function undo(id) {
    change(async () => {
      const at = answered.findIndex(({ judgement }) => judgement === id);
      const made = await write("judgements/undo", { id }).catch((error) => {
        // Someone else has undone it, and U would never get past it.
        if (at >= 0 && ["invalid", "not_found"].includes(error.kind)) answered.splice(at, 1);
        throw error;
      });
      const item = at < 0 ? null : answered.splice(at, 1)[0].item;
      // An item that the graph has settled only returns once the graph has the undo too.
      fill(status, loading("Undoing…"));
      await caughtUp(page.signal);
      if (item) remember({ item: item.id });
      fill(status, notice("info", h("span", item ? `Undone: ${titleOf(item)}` : made.summary)));
    });
  }

  async function undoLast() {
    while (writing) await writing;
    if (page.signal.aborted) return;
    if (answered.length) undo(answered.at(-1).judgement);
    else fill(status, notice("info", "No answer has been given in this visit. Earlier ones have their own Undo below."));
  }

  function leaveNote(event) {
    if (["Enter", "Escape"].includes(event.key) && !event.isComposing) detail.focus();
  }

  const keys = new Map([
    ["j", () => select(position + 1)],
    ["k", () => select(position - 1)],
    ["a", () => answer(true)],
    ["d", () => answer(false)],
    ["u", undoLast],
    ["n", () => note.focus()],
    ["o", () => detail.querySelector(".citation")?.click()],
  ]);
  function onKey(event) {
    const key = event.key.toLowerCase();
    if (isTyping(event) || !keys.has(key)) return;
    event.preventDefault();
    // A key that is held down may move, but must not judge the whole queue.
    if (!event.repeat || "jk".includes(key)) keys.get(key)();
  }
  addEventListener("keydown", onKey, { signal: page.signal });

  const kinds = filters(page, () => ((position = 0), queue.reload())).switcher("kind", "Kind of item", KINDS, {
    item: null,
  });
  return [
    heading(page, "Review", "What you say beats what the pipeline found, and can always be undone"),
    isLocked && notice("info", page.whyReadOnly),
    h("div.filters.spread", kinds, legend()),
    queue,
    status,
    recent,
  ];
}

async function awaitingDecision(id, signal) {
  const found = id.startsWith("d-") && (await decisionOf(id, signal));
  return found?.needs_review && { ...found, audit: found.rules };
}

/** Nothing, if its document is gone. */
function decisionOf(id, signal) {
  return get("why", { id }, signal).catch((error) => {
    if (!["not_found", "invalid"].includes(error.kind)) throw error;
  });
}

function legend() {
  const keys = [
    ["J", "next"],
    ["K", "previous"],
    ["A", "accept"],
    ["D", "decline"],
    ["N", "note"],
    ["O", "open"],
    ["U", "undo"],
  ];
  return h(
    "p.keys",
    keys.map(([key, action]) => h("span", h("kbd", key), action)),
  );
}

function titleOf(item) {
  if (item.kind === "possible") return clipped(item.text, 70);
  return item.kind === "merge"
    ? `${item.name} / ${item.other}`
    : headline(item);
}

function flagged(item) {
  return [
    h("div.line", h("h2", statement(item)), verdict(item.outcome)),
    item.text && h("blockquote.lead", item.text),
    objections(item),
    meta(particulars(item), citation(item) ?? "emitted", auditLink(item.id)),
    h("p.muted", "Accepting passes it. Declining rejects it, which takes it out of the graph."),
  ];
}

function possible(item) {
  return [
    h("h2", "Is this a decision?"),
    h("blockquote.lead", item.quote),
    item.rules.map((rule) => h("p.objection", { "data-outcome": "FLAG" }, `As an approval, rule “${rule}” would stop it`)),
    meta(
      h("span.score", item.score.toFixed(2)),
      money(item),
      item.percent !== null && percent(item.percent),
      item.repeats > 0 && `said ${counted(item.repeats, "more time")}`,
      citation(item),
      item.speaker,
      item.at,
    ),
    h("p.muted", "If so, the rules judge it. Either answer teaches this workspace how your team talks."),
  ];
}

function doubt(item) {
  const side = (id, name, example) =>
    h(
      "div",
      h("p.lead", entityLink(id, name)),
      example && quotation({ ...example, quote: withMarks(example.quote, [name]) }),
    );
  return [
    h("h2", "Are these the same?"),
    h("div.pair", side(item.entity, item.name, item.example), side(item.other_entity, item.other, item.other_example)),
    h("p.muted", h("span.score", item.score.toFixed(2)), ` ${item.reason}`),
  ];
}

function judged(one, decision, isLocked, undo) {
  const summary = decision ? `${titleOf(decision)}: ${one.action === "accept" ? "passed" : "rejected"}` : one.summary;
  const audit = one.is_lost ? "its decision is gone" : one.decision && auditLink(one.decision);
  const button = h(
    "button.small",
    { onclick: () => undo(one.id), disabled: isLocked, "aria-label": `Undo ${summary}` },
    "Undo",
  );
  return h(
    "div.line.centred",
    h("div", h("p", summary), decision?.text && h("blockquote", decision.text), meta(ago(one.at), one.by && `by ${one.by}`, one.note, audit)),
    button,
  );
}
