// The queue of flagged decisions, doubtful merges and possible decisions, to be worked by keyboard.

import { href, parameters, remember, workspace } from "../address.js";
import { caughtUp, get, write } from "../api.js";
import { fill, h, isTyping } from "../dom.js";
import { filters, pager, paging } from "../parts/controls.js";
import { card, heading, rows } from "../parts/layout.js";
import { empty, loading, notice, region } from "../parts/states.js";
import { ago, counted, number } from "../parts/words.js";
import { decisionOf, described, judged, reviewedBy, titleOf } from "../review/items.js";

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
  const note = h("input", { maxlength: 4000, disabled: isLocked, onkeydown: leaveNote, oninput: keepNote });
  /** The judgements made here, as {judgement, item}, which U takes back one by one. */
  const answered = [];
  let [items, buttons, position] = [[], [], 0];
  let [writing, drawn] = [null, null];
  /** The item that a link asked for, which a long queue may not have on its first page. */
  let asked = parameters().item;

  const queue = region(page, async (signal, isFollowing) => {
    const listed = await get("reviews", { kind: parameters().kind, ...paging(PAGE) }, signal);
    // What is being read stays, though another has answered it. Or the next key would judge an item unseen.
    const held = isFollowing && !writing && items[position];
    if (held && !listed.items.some(({ id }) => id === held.id)) listed.items.splice(position, 0, held);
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
    return [choices, pager(queue, listed.total, PAGE)];
  });
  queue.addEventListener("shown", () => {
    const named = items.findIndex(({ id }) => id === parameters().item);
    select(named < 0 ? position : named);
  });

  const recent = region(page, async (signal) => {
    const { items: standing, total } = await get("judgements", { in_force: true, ...paging(RECENT, "older") }, signal);
    const about = await Promise.all(standing.map((one) => reviewedBy(one, signal)));
    const listing = standing.map((one, n) => judged(one, about[n], isLocked, undo));
    return total > 0 && card("Recent judgements", rows(listing), pager(recent, total, RECENT, "older"));
  });

  function select(wanted) {
    position = Math.max(0, Math.min(wanted, items.length - 1));
    const item = items[position];
    remember({ item: item?.id });
    if (!item || !buttons[position].isConnected) return void detail.remove();
    if (!detail.isConnected) queue.after(detail);
    buttons.forEach((button, n) => (button.ariaCurrent = String(n === position)));
    const list = buttons[position].parentElement;
    list.scrollTop = buttons[position].offsetTop - list.clientHeight / 2;
    if (drawn === (drawn = JSON.stringify(item))) return;
    note.value = sessionStorage.getItem(noteKey(item)) ?? "";
    const choice = (selector, isAccepted, key) =>
      h(
        selector,
        { onclick: () => answer(isAccepted), disabled: isLocked },
        ANSWERS[item.kind][isAccepted][0],
        h("kbd", key),
      );
    const focused = document.activeElement;
    const hadFocus = detail.contains(focused) || focused === document.body;
    fill(
      detail,
      described(item),
      h(
        "div.filters",
        choice("button.primary", true, "A"),
        choice("button", false, "D"),
        h("label.field.wide", h("span", "Note"), note),
      ),
    );
    // Outside the note, its letters would be answers.
    if (hadFocus) (focused === note ? note : detail).focus({ preventScroll: true });
  }

  function keepNote() {
    sessionStorage.setItem(noteKey(items[position]), note.value);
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
      const said = note.value.trim() || null;
      const { judgements } = await write("reviews", { answers: { [item.id]: isAccepted }, note: said }).catch((error) =>
        explain(error, item, said),
      );
      sessionStorage.removeItem(noteKey(item));
      drawn = null;
      answered.push({ judgement: judgements[0].id, item });
      const back = h("button.small", { onclick: undoLast }, "Undo", h("kbd", "U"));
      fill(status, notice("good", h("span", `${ANSWERS[item.kind][isAccepted][1]}: ${titleOf(item)}`), back));
    });
  }

  function undo(id, summary = null) {
    change(async () => {
      const at = answered.findIndex(({ judgement }) => judgement === id);
      await write("judgements/undo", { id }).catch((error) => {
        // Someone else has undone it, and U would never get past it.
        if (at >= 0 && ["invalid", "not_found"].includes(error.kind)) answered.splice(at, 1);
        throw error;
      });
      const item = at < 0 ? null : answered.splice(at, 1)[0].item;
      // An item that the graph has settled only returns once the graph has the undo too.
      fill(status, loading("Undoing…"));
      await caughtUp(page.signal);
      if (item) remember({ item: item.id });
      fill(status, notice("info", h("span", `Undone: ${item ? titleOf(item) : summary}`)));
    });
  }

  async function undoLast() {
    while (writing) await writing;
    if (page.signal.aborted) return;
    if (answered.length) undo(answered.at(-1).judgement);
    else
      fill(status, notice("info", "No answer has been given in this visit. Earlier ones have their own Undo below."));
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
    h("div.split.queue", queue),
    status,
    recent,
  ];
}

async function awaitingDecision(id, signal) {
  const found = id.startsWith("d-") && (await decisionOf(id, signal));
  return found?.needs_review && { ...found, audit: found.rules };
}

function noteKey(item) {
  return `kg.note.${workspace}.${item.id}`;
}

/** Throws the error again, in words that say who has answered the item if that is the cause. */
async function explain(error, item, note) {
  if (!["invalid", "not_found"].includes(error.kind)) throw error;
  const [{ items }, decision] = await Promise.all([
    get("judgements", { in_force: true, limit: 1000 }),
    item.kind === "decision" && decisionOf(item.id),
  ]);
  const isAbout = (one) => [one.decision, one.doubt].includes(item.id) || decision?.reviews?.includes(one.id);
  const first = items.find(isAbout);
  if (!first) throw error;
  const how = ANSWERS[item.kind][["accept", "merge", "mark"].includes(first.action)][0];
  throw new Error(
    `${first.by ?? "Someone"} answered “${how}” ${ago(first.at).textContent}: ${titleOf(item)}.` +
      (first.note ? ` Their note: ${first.note}` : "") +
      `\nYour answer was not recorded${note ? `, nor your note: ${note}` : "."}`,
  );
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
