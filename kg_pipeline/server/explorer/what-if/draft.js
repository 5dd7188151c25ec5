// The change that is being tried. Its thresholds are in the URL; its rule files are too long for that, and stay in the tab.

import { parameters, remember, workspace } from "../address.js";
import { SCORES } from "./scores.js";

const KEY = `kg.draft.${workspace}`;

function asked(name, otherwise) {
  const given = Number(parameters()[name] || NaN);
  return given >= 0 && given <= 1 ? given : otherwise;
}

export class Draft {
  /** `saved` is the workspace's configuration. */
  constructor(saved) {
    this.saved = saved;
    /** By file: its `text`, or null to do without it, and the `base` text from which that was made. */
    this.edits = JSON.parse(sessionStorage.getItem(KEY)) ?? {};
    this.threshold = asked("threshold", saved.threshold);
    this.talk = Object.fromEntries(Object.entries(saved.talk ?? {}).map(([name, now]) => [name, asked(name, now)]));
    for (const [name, { text }] of Object.entries(this.edits)) if (text === this.savedText(name)) this.edit(name, text);
  }

  static discard() {
    sessionStorage.removeItem(KEY);
    Draft.keep({});
  }

  static keep({ threshold, talk }) {
    remember({ threshold, ...Object.fromEntries(Object.keys(SCORES).map((name) => [name, talk?.[name]])) });
  }

  /** Of these thresholds of talk, those that the draft has moved. */
  moved(values) {
    return Object.fromEntries(Object.entries(values).filter(([name]) => this.talk[name] !== this.saved.talk[name]));
  }

  get files() {
    return [...new Set([...Object.keys(this.saved.rule_files), ...Object.keys(this.edits)])];
  }

  /** Those that someone else has edited since the draft of them was begun. */
  get overtaken() {
    return Object.keys(this.edits).filter((name) => this.edits[name].base !== this.savedText(name));
  }

  /** The body for diff and apply. */
  get change() {
    return {
      threshold: this.threshold === this.saved.threshold ? null : this.threshold,
      talk: this.moved(this.talk),
      rule_files: Object.fromEntries(Object.entries(this.edits).map(([name, { text }]) => [name, text])),
    };
  }

  /** The change that takes this one back. */
  get reversal() {
    return {
      threshold: this.threshold === this.saved.threshold ? null : this.saved.threshold,
      talk: this.moved(this.saved.talk ?? {}),
      rule_files: Object.fromEntries(Object.keys(this.edits).map((name) => [name, this.savedText(name)])),
    };
  }

  get isEmpty() {
    return this.threshold === this.saved.threshold && !Object.keys({ ...this.edits, ...this.change.talk }).length;
  }

  /** Makes earlier thresholds or `files` the draft. Gives the files that were only included, which it cannot write. */
  restore({ threshold = this.threshold, talk = this.talk, files = null }) {
    Draft.keep({ threshold, talk });
    if (!files) return [];
    const isOwn = (name) => name.startsWith("rules/");
    for (const name of new Set([...this.files, ...Object.keys(files).filter(isOwn)]))
      this.edit(name, files[name] ?? null);
    return Object.keys(files).filter((name) => !isOwn(name));
  }

  savedText(name) {
    return this.saved.rule_files[name] ?? null;
  }

  text(name) {
    return name in this.edits ? this.edits[name].text : this.savedText(name);
  }

  edit(name, text) {
    const base = name in this.edits ? this.edits[name].base : this.savedText(name);
    if (text === this.savedText(name)) delete this.edits[name];
    else this.edits[name] = { text, base };
    sessionStorage.setItem(KEY, JSON.stringify(this.edits));
  }
}
