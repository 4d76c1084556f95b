// Folds a large track into groups, so that what is drawn stays legible. Knows nothing of the page.

// How many nodes of a role are drawn one by one before that role is folded.
const ROOM = { origin: 6, path: 14, check: 5, blast: 12, upstream: 12 };
const NARROW_ROOM = { ...ROOM, check: 2, blast: 3, upstream: 3 };
const TIERS = 3;
export const PAGE = 8;

/** Steps from the nearest of `starts`, along `from` -> `to`. */
function distances(edges, starts, from, to) {
  const next = Map.groupBy(edges, (edge) => edge[from]);
  const found = new Map(starts.map((id) => [id, 0]));
  for (const [id, steps] of found) {
    for (const edge of next.get(id) ?? []) if (!found.has(edge[to])) found.set(edge[to], steps + 1);
  }
  return found;
}

/** The nodes, each with its `steps` from an origin, or for an upstream one from a check. */
export function measured({ nodes, edges }) {
  const ids = (role) => nodes.filter((node) => node.role === role).map((node) => node.id);
  const down = distances(edges, ids("origin"), "source", "target");
  const up = distances(edges, ids("check"), "target", "source");
  return nodes.map((node) => ({
    ...node,
    steps: (node.role === "upstream" ? up.get(node.id) : (down.get(node.id) ?? node.hops)) ?? 0,
  }));
}

/** `opened` maps a group's id to how many of its members were asked for. A `narrow` screen gets fewer groups. */
export function fold(track, opened, narrow) {
  const nodes = [];
  const standsFor = new Map();
  for (const [role, members] of Map.groupBy(measured(track), (node) => node.role)) {
    if (members.length <= (narrow ? NARROW_ROOM : ROOM)[role]) {
      nodes.push(...members);
      continue;
    }
    // Tiers count from the role's nearest member, so that a long path does not use them up.
    const nearest = Math.min(...members.map((node) => node.steps));
    const tier = (node) => (role === "check" ? 0 : Math.min(node.steps - nearest, TIERS - 1));
    const groupOf = (node) => (narrow && role !== "path" ? `group|${role}` : `group|${role}|${node.type}|${tier(node)}`);
    for (const [id, group] of Map.groupBy(members, groupOf)) {
      group.sort((a, b) => a.steps - b.steps || a.name.localeCompare(b.name));
      const asked = opened.get(id) ?? 0;
      const rest = group.length - asked > 1 ? group.slice(asked) : [];
      nodes.push(...group.slice(0, group.length - rest.length));
      const type = rest.every((node) => node.type === rest[0].type) ? rest[0]?.type : null;
      if (rest.length) nodes.push({ id, role, type, steps: rest[0].steps, members: rest, columns: [] });
      for (const node of rest) standsFor.set(node.id, id);
    }
  }
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const edges = new Map();
  for (const edge of track.edges) {
    const [source, target] = [edge.source, edge.target].map((id) => byId.get(standsFor.get(id) ?? id));
    if (!source || !target || source === target) continue;
    // Two groups can feed each other. Only the edge that leads on is drawn.
    const gain = (target.steps - source.steps) * (source.role === "upstream" ? -1 : 1);
    if ((source.members || target.members) && source.role === target.role && gain <= 0) continue;
    const id = JSON.stringify([source.id, target.id]);
    edges.set(id, { ...edge, id, source: source.id, target: target.id, lit: edge.lit || !!edges.get(id)?.lit });
  }
  return { nodes, edges: [...edges.values()] };
}
