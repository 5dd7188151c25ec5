// A note's words without the marks of Markdown. The document's own page keeps them, since spans count them.

const MARKS = [
  [/<!--[^]*?-->|\{:[^{}\n]*\}/g, ""],
  // Rules, fences and the line under a table's head.
  [/^[ \t]*(?:[-=_*|: ]{3,}|(?:```|~~~)\w*)[ \t]*$/gm, ""],
  [/^[ \t]*(?:>[ \t]+)*(?:#{1,6}[ \t]+|[-*+][ \t]+(?:\[[ xX]\][ \t]+)?)?/gm, ""],
  [/^\|(.*)\|[ \t]*$/gm, (_, cells) => cells.trim().replace(/ *\| */g, " · ")],
  [/\[\[(?:[^\][|\n]*\|)?([^\][\n]*)\]\]/g, "$1"],
  [/!?\[([^\][\n]*)\]\([^()\n]*\)/g, "$1"],
  [/(?<![\p{L}\p{N}*_])(\*{1,3}|_{1,2})(?=[^\s*_])([^\n]{0,300}?\S)\1(?![\p{L}\p{N}*_])/gu, "$2"],
];

/** What is struck out keeps its tildes, or it would read as if it held. Code keeps all but its backticks. */
export function readable(text) {
  const code = [];
  const hidden = text.replace(/(?<!`)`([^`\n]+)`/g, (_, span) => `\0${code.push(span) - 1}\0`);
  return MARKS.reduce((words, [mark, left]) => words.replace(mark, left), hidden)
    .replace(/\0(\d+)\0/g, (_, n) => code[n] ?? "")
    .replace(/\s*\n\s*/g, "\n")
    .trim();
}
