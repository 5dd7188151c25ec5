// The threshold's slider, under a bar for the number of merges at each of its stops.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { card } from "../parts/layout.js";
import { counted } from "../parts/words.js";

/** The curve begins here. The field beside the slider takes anything from 0. */
const LOWEST = 70;
const STOPS = Array.from({ length: 101 - LOWEST }, (_, n) => (LOWEST + n) / 100);

export function dial(page, draft, changed) {
  const slider = h("input", { type: "range", min: STOPS[0], max: 1, step: 0.01, "aria-label": "Threshold" });
  const field = h("input", {
    type: "number",
    min: 0,
    max: 1,
    step: "any",
    required: true,
    "aria-label": "Exact threshold",
  });
  const bars = STOPS.map((stop) =>
    h("span", { onclick: () => set(stop), class: stop === draft.saved.threshold && "saved" }),
  );
  const reading = h("p.muted");
  const suggestion = h("div");
  let curve = [];

  // The curve has a point for each score, and nothing changes between two of those.
  const pointAt = (threshold) => curve.find((point) => point.threshold >= threshold);

  function show(source = null) {
    for (const input of [slider, field]) if (input !== source) input.value = draft.threshold;
    bars.forEach((bar, n) => bar.classList.toggle("tried", Math.abs(STOPS[n] - draft.threshold) < 0.005));
    const point = draft.threshold >= STOPS[0] && pointAt(draft.threshold);
    const judged = point ? point.agreed + point.wrong_merges + point.missed_merges : 0;
    fill(
      reading,
      draft.threshold !== draft.saved.threshold && `Now ${draft.saved.threshold}. `,
      point && `At ${draft.threshold}, names are joined by ${counted(point.merges, "merge")}.`,
      judged > 0 && ` It agrees with ${point.agreed} of your ${counted(judged, "judgement")}.`,
    );
  }

  function set(threshold, source = null) {
    draft.threshold = threshold;
    show(source);
    changed({ isTyped: source === field });
  }

  function plot(found) {
    curve = found.curve;
    const counts = STOPS.map((stop) => pointAt(stop).merges);
    bars.forEach((bar, n) => {
      bar.style.setProperty("--share", counts[n] / Math.max(...counts, 1));
      bar.title = `${STOPS[n]}: ${counted(counts[n], "merge")}`;
    });
    if (found.suggested !== null && found.suggested !== draft.saved.threshold) {
      const text = `Try ${found.suggested}, which agrees best with your judgements`;
      fill(suggestion, h("button.small", { onclick: () => set(found.suggested) }, text));
    }
    show(document.activeElement);
  }

  for (const input of [slider, field]) {
    input.addEventListener("input", () => input.validity.valid && set(input.valueAsNumber, input));
  }
  field.addEventListener("blur", () => show());
  get("tune", {}, page.signal).then(plot, (error) =>
    fill(suggestion, h("p.muted", `No curve: ${error.message}`)),
  );
  show();
  return card(
    "When two names are one entity",
    h("div.line.centred", reading, field),
    h("div.dial", h("div.curve", { "aria-hidden": true }, bars), slider),
    h("p.line.meta", h("span", `${STOPS[0]}, merges more`), h("span", "1, merges less")),
    suggestion,
  );
}
