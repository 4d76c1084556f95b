// Draws a folded track with Cytoscape, laid out in layers by dagre.

import cytoscape from "../vendor/cytoscape.min.js";
import { Graph, layout } from "../vendor/dagre.esm.js";

const FONT = 13;
const HEAD = 46;
const ROW = 22;
const MAX_COLUMNS = 8;
const MAX_LABEL = 30;
const MARGIN = 20;
const LEGIBLE = 0.68;
const NARROW = 620;
const STEP_MS = 160;

// Cytoscape adds an inline <style> unless this id exists, and the page's CSP forbids one.
document.head.append(Object.assign(document.createElement("meta"), { id: "__________cytoscape_stylesheet" }));

const pen = document.createElement("canvas").getContext("2d");
const columnId = (asset, column) => JSON.stringify(["column", asset, column]);

/** Long identifiers tend to differ at their ends, so those lose their middle. */
function shorten(text) {
  if (text.length <= MAX_LABEL) return text;
  return text.includes(" ") ? `${text.slice(0, MAX_LABEL - 1).trim()}…` : `${text.slice(0, 13)}…${text.slice(-16)}`;
}

function styles(container) {
  const probe = container.appendChild(document.createElement("span"));
  const colour = (name) => {
    probe.style.color = `var(--track-${name})`;
    return getComputedStyle(probe).color;
  };
  const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
  const fade = (properties) => (still ? {} : { "transition-property": properties, "transition-duration": 300 });
  const filled = (name) => ({ "border-color": colour(name), "background-color": colour(`${name}-soft`) });
  const line = (name) => ({ "line-color": colour(name), "target-arrow-color": colour(name) });
  const glow = (name, padding) => ({ "underlay-color": colour(name), "underlay-opacity": 0.16, "underlay-padding": padding });
  const sheet = {
    node: {
      shape: "round-rectangle", width: "data(width)", height: "data(height)", label: "data(label)",
      "font-family": getComputedStyle(container).fontFamily, "font-size": FONT, "line-height": 1.3,
      "text-valign": "center", "text-wrap": "wrap", "text-max-width": 400, "text-margin-y": "data(lift)",
      color: colour("dim"), "background-color": colour("node"), "border-color": colour("line"),
      "border-width": 1, "overlay-opacity": 0, "z-index-compare": "manual", "z-index": 2,
      ...fade("background-color, border-color"),
    },
    "node.on": { color: colour("text") },
    "node.on.blast": filled("blast"),
    "node.on.path": { ...filled("lit"), "border-width": 1.5 },
    "node.on.origin": { "background-color": colour("lit"), "border-color": colour("lit"), color: colour("node"), "font-weight": 600, ...glow("lit", 6) },
    "node.on.check": { ...filled("fail"), "border-width": 2, "font-weight": 600 },
    "node.on.check.cleared": filled("pass"),
    "node.group": { "border-style": "double", "border-width": 4, "font-weight": 600 },
    "node.column": { "font-size": 11, "font-family": "monospace", color: colour("text"), "z-index": 4, events: "no" },
    "node.chosen": { "outline-width": 2, "outline-color": colour("text"), "outline-offset": 3 },
    edge: {
      width: 1.2, "curve-style": "unbundled-bezier", "edge-distances": "node-position",
      "control-point-weights": "data(weights)", "control-point-distances": "data(distances)",
      "source-endpoint": "data(exit)", "target-endpoint": "data(entry)",
      "target-arrow-shape": "triangle", "arrow-scale": 0.8, events: "no",
      "z-index-compare": "manual", "z-index": 0, ...line("line"), ...fade("line-color, width"),
    },
    "edge.inferred": { "line-style": "dashed" },
    "edge.on.blast": line("blast"),
    "edge.on.lit": { ...line("lit"), width: 3, "z-index": 1, ...glow("lit", 5) },
    "edge.column": { width: 1, "z-index": 3, ...line("dim") },
  };
  probe.remove();
  return Object.entries(sheet).map(([selector, style]) => ({ selector, style }));
}

/** Gives a layer's boxes one width, and takes the small kinks out of edges that are nearly straight. */
function tidy(graph, tall) {
  const [along, across] = tall ? ["y", "x"] : ["x", "y"];
  const keys = graph.nodes().sort((a, b) => graph.node(a)[along] - graph.node(b)[along]);
  for (const layer of Map.groupBy(keys, (key) => graph.node(key)[along]).values()) {
    const widest = Math.max(...layer.map((key) => graph.node(key).width));
    for (const key of layer) {
      const box = graph.node(key);
      const level = graph.predecessors(key).map((each) => graph.node(each)).find((each) => Math.abs(each[across] - box[across]) < 8);
      if (level) box[across] = level[across];
      if (!tall) box.width = widest;
    }
  }
}

/** A curve from one box to another, by way of `via`. Edges that shared a straight run would read as one. */
function route(from, to, via, kind) {
  const beyond = (box, side, gap) => (kind === "down" ? { x: box.x, y: box.y + side * (box.height / 2 + gap) } : { x: box.x + side * (box.width / 2 + gap), y: box.y });
  const level = (point, like) => (kind === "down" ? { x: like.x, y: point.y } : { x: point.x, y: like.y });
  const detour = via.length ? [level(beyond(from, 1, 26), via[0]), ...via, level(beyond(to, -1, 26), via.at(-1))] : [];
  const points = [beyond(from, 1, 22), ...detour, beyond(to, kind === "beside" ? 1 : -1, 26)];
  // Cytoscape wants each point as a share of the line between the centres, and a distance from it.
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const length = Math.hypot(dx, dy) || 1;
  const [exit, entry] = { down: ["0% 50%", "0% -50%"], right: ["50% 0%", "-50% 0%"], beside: ["50% 0%", "50% 0%"] }[kind];
  return {
    exit, entry,
    weights: points.map(({ x, y }) => ((x - from.x) * dx + (y - from.y) * dy) / length ** 2),
    distances: points.map(({ x, y }) => ((y - from.y) * dx - (x - from.x) * dy) / length),
  };
}

function elements({ nodes, edges, columnEdges }, tall, font) {
  pen.font = `600 ${FONT}px ${font}`;
  const graph = new Graph().setGraph({ rankdir: tall ? "TB" : "LR", nodesep: 14, edgesep: 12, ranksep: 48 });
  // dagre keeps its nodes in a plain object, so it gets numbers, not users' names.
  const keys = new Map(nodes.map((node, index) => [node.id, `n${index}`]));
  // dagre stacks a layer from its last node to its first.
  const boxes = nodes.toReversed().map((node) => {
    const extra = node.columns.length - MAX_COLUMNS;
    const rows = extra > 1 ? [...node.columns.slice(0, MAX_COLUMNS), `+${extra}`] : node.columns;
    const lines = [node.name, node.caption].map(shorten);
    const width = Math.max(64, ...[...lines, ...rows.map(shorten)].map((text) => pen.measureText(text).width)) + 22;
    const box = { width, height: HEAD + rows.length * ROW + (rows.length ? 4 : 0) };
    graph.setNode(keys.get(node.id), box);
    return { node, rows, box, label: lines.join("\n") };
  });
  for (const edge of edges.toReversed()) graph.setEdge(keys.get(edge.source), keys.get(edge.target), { weight: edge.lit ? 20 : 1 });
  layout(graph);
  tidy(graph, tall);

  const drawn = boxes.flatMap(({ node, rows, box: { x, y, width, height }, label }) => [
    {
      data: { id: node.id, label, width, height, lift: (HEAD - height) / 2 },
      position: { x, y },
      classes: [node.role, node.members && "group", node.cleared && "cleared"].filter(Boolean),
    },
    ...rows.map((name, row) => ({
      data: { id: columnId(node.id, name), label: shorten(name), width: width - 12, height: ROW - 4, lift: 0 },
      position: { x, y: y - height / 2 + HEAD + (row + 0.4) * ROW },
      classes: ["column"],
    })),
  ]);
  const placed = new Map(drawn.map(({ data, position }) => [data.id, { ...data, ...position }]));
  const roles = new Map(nodes.map((node) => [node.id, node.role]));
  for (const { id, source, target, lit, inferred } of edges) {
    const classes = [lit ? "lit" : roles.get(target), inferred && "inferred"].filter(Boolean);
    const via = graph.edge(keys.get(source), keys.get(target)).points.slice(2, -2);
    drawn.push({ data: { id, source, target, ...route(placed.get(source), placed.get(target), via, tall ? "down" : "right") }, classes });
  }
  for (const edge of columnEdges) {
    const [source, target] = [columnId(edge.source, edge.source_column), columnId(edge.target, edge.target_column)];
    if (!placed.has(source) || !placed.has(target)) continue;
    drawn.push({ data: { source, target, ...route(placed.get(source), placed.get(target), [], tall ? "beside" : "right") }, classes: ["column"] });
  }
  return drawn;
}

export function createGraph(container, onChoose) {
  // The wheel scrolls the page; the buttons zoom.
  const cy = cytoscape({
    container, style: styles(container), userZoomingEnabled: false, boxSelectionEnabled: false,
    autoungrabify: true, autounselectify: true, pixelRatio: Math.max(2, devicePixelRatio), minZoom: 0.1, maxZoom: 2.5,
  });
  let scene, drawnAs, width, timers = [];
  // Cytoscape remembers where it is on the page, and an update above it may have moved it.
  container.addEventListener("pointerenter", () => cy.resize());
  cy.on("tap", "node", (event) => onChoose(event.target.id()));
  cy.on("mouseover mouseout", "node", (event) => container.classList.toggle("pointing", event.type === "mouseover"));

  // A graph that fits must not catch the finger that scrolls the page.
  function draggable(is) {
    cy.userPanningEnabled(is);
    container.classList.toggle("cut", is);
  }

  /** Shows it all, unless the names would then be too small to read. */
  function frame(least, focus) {
    const box = cy.nodes().boundingBox();
    const fits = (container.clientWidth - 2 * MARGIN) / box.w;
    const wanted = Math.min(1, Math.max(least, fits));
    container.style.height = `${Math.min(Math.max(box.h * wanted + 2 * MARGIN, 140), 680)}px`;
    cy.resize();
    const whole = Math.min(1, fits, (cy.height() - 2 * MARGIN) / box.h);
    cy.zoom(Math.max(least, whole)).center();
    draggable(whole < least - 0.01);
    if (whole >= least) return;
    cy.center(focus?.length ? focus : cy.nodes(".origin, .path, .check"));
    // Leave no empty margin on one side while the other is cut off.
    const seen = cy.nodes().renderedBoundingBox();
    const shift = (start, end, room) =>
      end - start <= room - 2 * MARGIN ? (room - start - end) / 2 : Math.min(0, MARGIN - start) + Math.max(0, room - MARGIN - end);
    cy.panBy({ x: shift(seen.x1, seen.x2, cy.width()), y: shift(seen.y1, seen.y2, cy.height()) });
  }

  function light(wasOn) {
    timers.forEach(clearTimeout);
    timers = [];
    const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
    const coming = scene.nodes.filter((node) => node.on && !wasOn.has(node.id));
    const first = Math.min(...coming.map((node) => node.steps));
    for (const node of scene.nodes) {
      const element = cy.getElementById(node.id);
      const set = () => {
        element.toggleClass("on", node.on);
        element.incomers("edge").toggleClass("on", node.on && scene.traced);
      };
      if (still || !coming.includes(node)) set();
      else timers.push(setTimeout(set, Math.min(node.steps - first, 6) * STEP_MS));
    }
  }

  function draw(next, near = []) {
    scene = next;
    width = container.clientWidth;
    if (!width) return;
    const wasOn = new Set(cy.nodes(".on").map((node) => node.id()));
    const shape = JSON.stringify([width, scene.edges, scene.columnEdges, scene.nodes.map((node) => ({ ...node, on: 0 }))]);
    // An update that changes no shape leaves the reader's zoom and position alone.
    if (shape !== drawnAs) {
      drawnAs = shape;
      cy.elements().remove();
      cy.add(elements(scene, width < NARROW, getComputedStyle(container).fontFamily));
      if (scene.nodes.length) frame(LEGIBLE, cy.nodes().filter((node) => near.includes(node.id())));
    }
    cy.nodes().removeClass("chosen").filter((node) => node.id() === scene.chosen).addClass("chosen");
    light(wasOn);
  }

  const restyle = () => cy.style(styles(container));
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const theme = new MutationObserver(restyle);
  const size = new ResizeObserver(() => scene && container.clientWidth !== width && requestAnimationFrame(() => cy.destroyed() || draw(scene)));
  dark.addEventListener("change", restyle);
  theme.observe(document.documentElement, { attributes: true });
  size.observe(container);

  return {
    draw,
    fit: () => frame(0.1),
    zoom(by) {
      cy.zoom({ level: cy.zoom() * by, renderedPosition: { x: cy.width() / 2, y: cy.height() / 2 } });
      draggable(true);
    },
    destroy() {
      timers.forEach(clearTimeout);
      dark.removeEventListener("change", restyle);
      theme.disconnect();
      size.disconnect();
      cy.destroy();
    },
  };
}
