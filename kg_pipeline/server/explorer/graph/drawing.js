// Nodes and edges as SVG.

import { assign, fill, h, svg } from "../dom.js";
import { colourOf } from "../parts/facts.js";
import { icon } from "../parts/icons.js";
import { caveat } from "../parts/verdicts.js";
import { abridged, spoken } from "../parts/words.js";
import { place } from "./layout.js";
import { viewport } from "./viewport.js";

const LABEL = innerWidth > 700 ? 29 : 19;
/** With more edges than this, only those of the chosen node are labelled. */
const FEW = 14;
/** More edges than this between two nodes are drawn as one. */
const PARALLEL = 2;

/** `onChoose` gets a node or null, `onExpand` a node, and `onFollow` an edge. */
export function drawing({ onChoose, onExpand, onFollow }) {
  const scene = svg("g");
  const tip = { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8, orient: "auto" };
  const arrow = svg("marker", { ...tip, markerUnits: "userSpaceOnUse" }, svg("path", { d: "M0 .5 8 4 0 7.5z" }));
  const label = "The neighbourhood. Arrow keys pan, plus and minus zoom, and Tab goes through the entities.";
  const frame = svg("svg", { tabindex: 0, role: "group", "aria-label": label }, svg("defs", arrow), scene);
  let [dots, lines] = [new Map(), []];

  const view = viewport(frame, scene, grab, declutter);
  frame.addEventListener("pointerup", declutter);
  frame.addEventListener("click", (event) => event.target === frame && onChoose(null));

  function grab(target) {
    const node = dots.get(target.closest(".node"));
    if (!node) return null;
    return (dx, dy) => {
      Object.assign(node, { x: node.x + dx, y: node.y + dy });
      position();
    };
  }

  /** Of two labels that overlap, the lesser waits for the pointer or a zoom. Names come before the edges' words. */
  function declutter() {
    const ranks = [".node[aria-pressed=true]", ".node.near", ".node", ".edge"];
    const texts = new Set(ranks.flatMap((rank) => [...scene.querySelectorAll(`${rank} text`)]));
    const taken = [];
    for (const [text, box] of [...texts].map((one) => [one, one.getBoundingClientRect()])) {
      const overlaps = (one) =>
        one.left < box.right && box.left < one.right && one.top < box.bottom && box.top < one.bottom;
      if (!text.classList.toggle("crowded", taken.some(overlaps))) taken.push(box);
    }
  }

  function draw(nodes, edges) {
    for (const node of nodes) node.width = Math.max(abridged(node.name, LABEL).length * 6.6, 30) + 12;
    const byId = new Map(nodes.map((node) => [node.id, node]));
    const parallels = [...Map.groupBy(edges, ({ src, tgt }) => [src, tgt].sort().join()).values()];
    place(
      nodes,
      parallels.map(([first]) => first),
      innerWidth > 700,
    );
    dots = new Map(nodes.map((node) => [dot(node, node.y < byId.get(node.via)?.y - 30, onChoose, onExpand), node]));
    lines = parallels.flatMap((group) => {
      const ends = ({ src, tgt }) => ({ from: byId.get(src), to: byId.get(tgt) });
      if (group.length > PARALLEL) {
        const { from, to } = ends(group[0]);
        return { ...bundle(group, () => onChoose(from.via === to.id ? from : to)), from, to, bend: 0 };
      }
      const bend = (edge, n) => (n - (group.length - 1) / 2) * (edge.src < edge.tgt ? 56 : -56);
      return group.map((edge, n) => ({ ...line(edge, onFollow), ...ends(edge), bend: bend(edge, n) }));
    });
    for (const { group, from, to } of lines) group.classList.toggle("across", from.via !== to.id && to.via !== from.id);
    scene.classList.toggle("few", lines.length <= FEW);
    fill(
      scene,
      lines.map(({ group }) => group),
      [...dots.keys()],
    );
    position();
    view.fit();
  }

  function position() {
    for (const [element, { x, y }] of dots) assign(element, { transform: `translate(${x} ${y})` });
    const nodes = [...dots.values()];
    for (const one of lines) route({ ...one, bend: one.bend || detour(one, nodes) });
  }

  function emphasise(chosen) {
    const near = new Set([chosen]);
    for (const { group, from, to } of lines) {
      if (group.classList.toggle("near", from === chosen || to === chosen)) near.add(from).add(to);
    }
    for (const [element, node] of dots) {
      element.classList.toggle("near", near.has(node));
      assign(element, { "aria-pressed": node === chosen });
    }
    scene.classList.toggle("chosen", Boolean(chosen));
    declutter();
  }

  const tool = (name, text, onclick) => h("button.small", { onclick, "aria-label": text, title: text }, icon(name));
  const tools = h(
    "div.zoom",
    tool("plus", "Zoom in", () => view.zoom(1.25)),
    tool("minus", "Zoom out", () => view.zoom(0.8)),
    tool("fit", "Fit to the frame", view.fit),
  );
  return { element: h("div.drawing", frame, tools), draw, emphasise };
}

function radiusOf(node) {
  return node.via ? 6 + Math.min(Math.log2(1 + (node.mentions ?? 0)), 6) : 15;
}

/** Its label is on the side that its edge does not come from. */
function dot(node, isLabelAbove, onChoose, onExpand) {
  function onkeydown(event) {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    onChoose(node);
  }
  const described = `${node.name}, ${node.type}`;
  return svg(
    "g.node",
    {
      tabindex: 0,
      role: "button",
      "aria-label": described,
      class: !node.via && "centre",
      style: colourOf(node.type),
      onkeydown,
      onclick: () => onChoose(node),
      ondblclick: () => onExpand(node),
    },
    svg("title", described),
    svg("circle", { r: radiusOf(node) }),
    svg(
      "text",
      isLabelAbove ? { y: -radiusOf(node) - 6 } : { y: radiusOf(node) + 2, dy: "1em" },
      abridged(node.name, LABEL),
    ),
  );
}

/** Such as "approves (proposed)", since a request must not read as an approval. */
export function edgeLabel({ type, polarity, ended, needs_review, statements }) {
  const caveats = [caveat(type, polarity), ended && "ended", needs_review && "flagged"].filter(Boolean);
  return spoken(type) + (statements > 1 ? ` ×${statements}` : "") + (caveats.length ? ` (${caveats.join(", ")})` : "");
}

function line(edge, onFollow) {
  const paths = [svg("path.reach"), svg("path", { "marker-end": "url(#arrow)" })];
  const text = svg("text", edgeLabel(edge));
  const group = svg("g.edge", { "aria-hidden": true, onclick: () => onFollow(edge) }, paths, text);
  group.classList.toggle("flagged", Boolean(edge.needs_review));
  group.classList.toggle("weak", Boolean(edge.ended) || edge.polarity === "proposed");
  return { group, paths, text };
}

function bundle(edges, onclick) {
  const paths = [svg("path.reach"), svg("path")];
  const text = svg("text", `${edges.reduce((sum, edge) => sum + edge.statements, 0)} ties`);
  const group = svg("g.edge.bundle", { "aria-hidden": true, onclick }, paths, text);
  group.classList.toggle(
    "flagged",
    edges.some((edge) => edge.needs_review),
  );
  return { group, paths, text };
}

/** An edge that ran through a third node would read as two of that node's own. */
function detour({ from, to }, nodes) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const length = Math.hypot(dx, dy) || 1;
  for (const node of nodes) {
    const along = ((node.x - from.x) * dx + (node.y - from.y) * dy) / length ** 2;
    const aside = ((node.y - from.y) * dx - (node.x - from.x) * dy) / length;
    const isInTheWay = node !== from && node !== to && along > 0 && along < 1 && Math.abs(aside) < radiusOf(node) + 12;
    if (isInTheWay) return (aside > 0 ? -1 : 1) * Math.min(length / 2, 140);
  }
  return 0;
}

function route({ paths, text, from, to, bend }) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const length = Math.hypot(dx, dy) || 1;
  const via = { x: from.x + dx / 2 - (dy / length) * bend, y: from.y + dy / 2 + (dx / length) * bend };
  const [start, end] = [from, to].map((node) => {
    const share = (radiusOf(node) + 3) / (Math.hypot(via.x - node.x, via.y - node.y) || 1);
    return { x: node.x + (via.x - node.x) * share, y: node.y + (via.y - node.y) * share };
  });
  for (const path of paths) assign(path, { d: `M${start.x} ${start.y}Q${via.x} ${via.y} ${end.x} ${end.y}` });
  assign(text, { x: (start.x + end.x) / 4 + via.x / 2, y: (start.y + end.y) / 4 + via.y / 2 + 3 });
}
