// An entity's neighbours as a graph. They come a page at a time, the best first, so a hub costs no more than a leaf.

import { go, href, parameters } from "../address.js";
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { filters, pager, paging } from "../parts/controls.js";
import { entityLink, evidenceHref, typeTag } from "../parts/facts.js";
import { notice, region } from "../parts/states.js";
import { counted, number, spoken } from "../parts/words.js";
import { drawing, edgeLabel } from "./drawing.js";
import { statementsOf } from "./statements.js";

const [STEP, MOST_NODES] = [10, 200];

export function neighbourhood(page, centre) {
  const size = innerWidth > 700 ? 24 : 10;
  const panel = h("div.chosen", { "aria-live": "polite" });
  const picture = drawing({ onChoose: choose, onExpand: expand, onFollow: follow });
  /** What is drawn. Another page or filter makes a new one, which an answer for the old one must not enter. */
  let graph;

  function around(name, part, signal) {
    const { entity_type, edge_type, as_of } = parameters();
    return get("neighbours", { name, entity_type, type: edge_type, as_of, ...part }, signal);
  }

  const body = region(page, async (signal) => {
    const found = await around(centre, paging(size, "neighbours"), signal);
    graph = { nodes: new Map(), edges: new Map(), signal };
    add(found);
    choose(null);
    const types = [...new Set(found.nodes.map(({ type }) => type))].map(typeTag);
    const none = "No neighbours. Clear a filter, or look at its mentions below.";
    const count =
      pager(body, found.total, size, "neighbours") ?? h("span", found.total ? counted(found.total, "neighbour") : none);
    return [picture.element, h("div.under", h("p.legend", types), count), panel];
  });

  function add({ nodes, edges }) {
    for (const node of nodes) if (!graph.nodes.has(node.id)) graph.nodes.set(node.id, node);
    for (const edge of edges) graph.edges.set(edge.id, edge);
    picture.draw([...graph.nodes.values()], [...graph.edges.values()]);
  }

  async function expand(node) {
    const { signal } = graph;
    if (node.isExpanding || !canExpand(node)) return;
    node.isExpanding = true;
    const hadFocus = panel.contains(document.activeElement);
    try {
      const offset = node.expanded ?? (node.via ? 0 : paging(size, "neighbours").offset + size);
      const found = await around(node.id, { limit: STEP, offset }, signal);
      Object.assign(node, { expanded: offset + STEP, total: found.total });
      add(found);
      choose(node);
      if (hadFocus) panel.querySelector("button:enabled, a").focus({ preventScroll: true });
    } catch (error) {
      if (!signal.aborted) fill(panel, notice("bad", error.message));
    }
    node.isExpanding = false;
  }

  function canExpand(node) {
    return graph.nodes.size < MOST_NODES && !(node.expanded >= node.total);
  }

  function choose(node) {
    picture.emphasise(node);
    if (!node)
      return fill(
        panel,
        h("p.muted", "Choose an entity to see its ties, or double-click to expand it. An edge opens its sentence."),
      );
    const ties = [...graph.edges.values()].filter(({ src, tgt }) => src === node.id || tgt === node.id);
    const left = node.total - node.expanded;
    const label = left > 0 ? `Expand (${number(left)} more)` : left <= 0 ? "Fully expanded" : "Expand";
    const button = h("button.small", { onclick: () => expand(node), disabled: !canExpand(node) }, label);
    fill(
      panel,
      h("div.line.centred", h("p", entityLink(node.id, node.name), " ", typeTag(node.type)), button),
      h("ul", ties.map(tie)),
      graph.nodes.size >= MOST_NODES && h("p.muted", "The drawing is full. Open an entity to go on from there."),
    );
  }

  function tie(edge) {
    const [src, tgt] = [edge.src, edge.tgt].map((id) => graph.nodes.get(id).name);
    const words = [src, " ", h("span.verb", edgeLabel(edge)), " ", tgt];
    if (edge.statements > 1) return h("li", h("button.plain", { onclick: () => follow(edge) }, words));
    return h("li", groundsOf(edge) ? h("a.plain", { href: groundsOf(edge) }, words) : words);
  }

  function follow(edge) {
    if (edge.statements === 1) return groundsOf(edge) && go(groundsOf(edge));
    const ends = [edge.src, edge.tgt].map((id) => graph.nodes.get(id));
    const title = h("p", { tabindex: -1 }, h("strong", `${ends[0].name} ${edgeLabel(edge)} ${ends[1].name}`));
    fill(
      panel,
      title,
      region({ signal: graph.signal }, (signal) => statementsOf(edge, ends, signal)),
    );
    title.focus();
  }

  const make = filters(page, body.reload, "neighbours");
  const options = (counts, label) => [["", "Any"], ...Object.keys(counts ?? {}).map((type) => [type, label(type)])];
  const form = h(
    "div.filters",
    h("h2", "Neighbourhood"),
    make.choice("entity_type", "Entity type", (found) => options(found.entity_types, String)),
    make.choice("edge_type", "Relation", (found) => options(found.edge_types, spoken)),
    make.day("as_of", "As of"),
  );
  return h("section.card.neighbourhood", form, body);
}

/** An emitted decision has only its audit, and an asserted fact has nothing to open. */
function groundsOf(edge) {
  if (edge.document) return evidenceHref(edge);
  return edge.kind === "decision" ? href("decision", { id: edge.id }) : null;
}
