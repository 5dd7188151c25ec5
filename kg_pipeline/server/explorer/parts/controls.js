// Filters and paging. Each writes its value to the URL and tells the view, which reads it from there.

import { parameters, remember, wholeNumber } from "../address.js";
import { fill, h } from "../dom.js";
import { glance } from "../following.js";
import { number } from "./words.js";

const PAUSE = 250;

/** Calls `action` once the calls have paused, unless the view has been left by then. */
export function debounced(page, action, pause = PAUSE) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => page.signal.aborted || action(), pause);
  };
}

/** Makers of controls that call `changed`. Any of them leads back to the first page of the list. */
export function filters(page, changed, offset = "offset") {
  function set(name, value) {
    remember({ [name]: value, [offset]: null });
    changed();
  }

  return {
    /** With `whole`, it waits for Enter or for the field to be left, since half a name is no name. */
    text(name, label, { whole = false, ...attributes } = {}) {
      const input = h("input", { type: "search", value: parameters()[name], autocomplete: "off", ...attributes });
      const send = () => input.value.trim() !== (parameters()[name] ?? "") && set(name, input.value.trim());
      const later = debounced(page, send);
      input.addEventListener("input", () => (whole && input.value) || later());
      input.addEventListener("change", () => page.signal.aborted || send());
      return h("label.field.wide", h("span", label), input);
    },

    day(name, label) {
      const input = h("input", { type: "date", value: parameters()[name], min: "1000-01-01", max: "9999-12-31" });
      input.addEventListener("change", () => input.validity.valid && set(name, input.value));
      return h("label.field", h("span", label), input);
    },

    /**
     * `options` are [value, text] pairs, or a function that makes them of the overview, whenever that changes.
     * One that only the URL names is added, so that it can be seen and left.
     */
    choice(name, label, options) {
      const select = h("select", { onchange: () => set(name, select.value) });
      function offer(pairs) {
        const chosen = parameters()[name] ?? "";
        const all = pairs.some(([value]) => value === chosen) ? pairs : [...pairs, [chosen, chosen]];
        fill(
          select,
          all.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
        );
      }
      if (Array.isArray(options)) offer(options);
      else glance((found) => offer(options(found)), page.signal);
      return h("label.field", h("span", label), select);
    },

    /** Buttons of which one is pressed. `resets` are parameters that mean nothing after a switch. */
    switcher(name, label, options, resets = {}) {
      const buttons = options.map(([value, text]) => {
        function onclick() {
          buttons.forEach((other) => (other.ariaPressed = String(other === button)));
          remember({ ...resets, [name]: value, [offset]: null }, { asStep: true });
          changed();
        }
        const button = h("button", { onclick, "aria-pressed": value === (parameters()[name] ?? "") }, text);
        return button;
      });
      return h("div.switcher", { role: "group", "aria-label": label }, buttons);
    },
  };
}

/** The `limit` and `offset` of the page that the URL names. */
export function paging(limit, name = "offset") {
  return { limit, offset: wholeNumber(name) ?? 0 };
}

/** Previous and Next for a list in the region `list`. Nothing, if the list fits on one page. */
export function pager(list, total, limit, name = "offset") {
  const { offset } = paging(limit, name);
  if (!offset && total <= limit) return null;

  function step(text, to, isPossible) {
    async function onclick() {
      remember({ [name]: to || null }, { asStep: true });
      await list.reload();
      const again = [...list.querySelectorAll(".pager button:enabled")];
      (again.find((button) => button.textContent === text) ?? again[0])?.focus({ preventScroll: true });
      if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
    }
    return h("button.small", { onclick, disabled: !isPossible }, text);
  }

  const lastPage = Math.max(0, Math.ceil(total / limit) - 1) * limit;
  const range = offset < total ? `${number(offset + 1)}–${number(Math.min(offset + limit, total))}` : "Past the end";
  return h(
    "div.pager",
    h("span", `${range} of ${number(total)}`),
    step("Previous", Math.min(Math.max(0, offset - limit), lastPage), offset > 0),
    step("Next", offset + limit, offset + limit < total),
  );
}
