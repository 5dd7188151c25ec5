// Spans of a document's text, in code points: that of a selection, and where a cited one is after an edit.

const FACTOR = 0x01000193;

/** What a link carries to know its words again. The words themselves would be long, and end up in logs. */
export function fingerprint(words) {
  return ([...words].reduce(extended, 0) >>> 0).toString(36);
}

/** The start of each run of `length` code points that has the fingerprint. */
export function occurrences(text, length, sought) {
  const [points, wanted, starts] = [[...text], parseInt(sought, 36) | 0, []];
  let [sum, weight] = [0, 1];
  points.forEach((point, n) => {
    sum = extended(sum, point);
    if (n < length) weight = Math.imul(weight, FACTOR);
    else sum = (sum - Math.imul(valueOf(points[n - length]), weight)) | 0;
    if (sum === wanted && n >= length - 1) starts.push(n - length + 1);
  });
  return starts;
}

function extended(sum, point) {
  return (Math.imul(sum, FACTOR) + valueOf(point)) | 0;
}

/** A sentence that was wrapped at another word is the same sentence. */
function valueOf(point) {
  return point === "\n" ? 32 : point.codePointAt(0);
}

/** The span of what is selected among lines that have a `data-start`, or null. */
export function selectedSpan(within) {
  const selection = getSelection();
  if (selection.isCollapsed) return null;
  const chosen = selection.getRangeAt(0);
  const lines = [...within.querySelectorAll("[data-start]")].filter((line) => chosen.intersectsNode(line));

  function offset(line, node, at, otherwise) {
    if (!line.contains(node)) return Number(line.dataset.start) + otherwise;
    const before = new Range();
    before.setStart(line, 0);
    before.setEnd(node, at);
    return Number(line.dataset.start) + [...before.toString()].length;
  }

  if (!lines.length) return null;
  const start = offset(lines[0], chosen.startContainer, chosen.startOffset, 0);
  const end = offset(lines.at(-1), chosen.endContainer, chosen.endOffset, [...lines.at(-1).textContent].length);
  return start < end ? { start, end } : null;
}
