// The scores at which what nobody marked becomes a decision, an item to review or a task.

import { h } from "../dom.js";
import { card } from "../parts/layout.js";

export const SCORES = {
  decision_threshold: "A decision from",
  queue_threshold: "To review from",
  task_threshold: "A task from",
};

export function scores(draft, changed) {
  if (!draft.saved.talk) return null;
  const sliders = Object.entries(SCORES).map(([name, label]) => {
    const shown = h("output", String(draft.talk[name]));
    const slider = h("input", { type: "range", min: 0, max: 1, step: 0.01, "aria-label": label });
    slider.value = draft.talk[name];
    slider.addEventListener("input", () => {
      shown.value = draft.talk[name] = slider.valueAsNumber;
      changed();
    });
    return h("label.threshold", h("span", label), slider, shown);
  });
  return card("How sure an unmarked sentence must be", sliders);
}
