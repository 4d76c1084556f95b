// The lineage panel: the drawn track, its controls, and the same track as a list.

import { h } from "../dom.js";
import { number } from "../i18n.js";
import { PAGE, fold, measured } from "./incident-groups.js";
import { aside, button, isCleared, opening, pill, say, sliceSize } from "./incident-parts.js";
import { patch } from "./incident-patch.js";

const ROLES = ["origin", "path", "check", "blast", "upstream"];
const MAX_NEIGHBOURS = 6;

const sized = ({ members, type }) => (type ? `${number(members.length)} × ${type}` : say("assets", { n: members.length }));

export function createTrack() {
  const narrow = matchMedia("(max-width: 720px)");
  narrow.onchange = () => view && show();
  const canvas = h("div", { class: "graph", role: "img", "aria-label": say("track_alt") });
  const root = h("section", { class: "card panel panel-track", "data-key": "track" });
  const opened = new Map();
  let view, graph, chosen, failure, gone = false, columns = false, folded;

  // A replay knows the whole track from the start, and lights only what had been found by then.
  const isOn = (node) => node.role === "check" || (node.role === "blast" ? !view.dark?.blast : !view.dark?.cause);

  /** With several checks an asset has several slices, which only their table can tell apart. */
  function sliceOf(node) {
    const ofOneCheck = view.slices.every((slice) => slice.check === view.slices[0].check);
    return ofOneCheck ? view.slices.find((slice) => slice.asset === node.id) : undefined;
  }

  function caption(node) {
    if (node.members) return say("expand");
    const slice = sliceOf(node);
    const detail = slice && !slice.whole ? `${number(slice.rows)} / ${number(slice.of, slice.of >= 1e5 ? { notation: "compact" } : {})}` : node.type;
    return node.role === "origin" && isOn(node) ? `${say("role.origin")} · ${detail}` : detail;
  }

  function describe(node, track) {
    const names = new Map(track.nodes.map((each) => [each.id, each.name]));
    const fed = track.edges.filter((edge) => edge.source === node.id).map((edge) => names.get(edge.target));
    const more = fed.length > MAX_NEIGHBOURS ? [say("more", { n: fed.length - MAX_NEIGHBOURS })] : [];
    const slice = sliceOf(node);
    const facts = { "slice.feeding": slice ? [sliceSize(slice)] : [], columns: node.columns, owners: node.owners, tags: node.tags, feeds: [...fed.slice(0, MAX_NEIGHBOURS), ...more] };
    const listed = Object.entries(facts).filter(([, values]) => values.length).map(([key, values]) => `${say(key)}: ${values.join(", ")}`);
    return [h("strong", {}, node.name), " ", pill(node.type), " ", h("span", { class: "muted" }, listed.join(" · "))];
  }

  function show(near) {
    const { track } = view;
    folded = fold(track, opened, narrow.matches);
    const found = Map.groupBy(measured(track).filter(isOn).sort((a, b) => a.steps - b.steps), (node) => node.role);
    const roles = ROLES.filter((role) => found.has(role));
    const groups = folded.nodes.filter((node) => node.members && isOn(node));
    const picked = track.nodes.find((node) => node.id === chosen && isOn(node));
    patch(root, [
      h("div", { class: "bar", "data-key": "bar" },
        h("h2", {}, say("track")),
        h("ul", { class: "legend grow" }, roles.map((role) => h("li", { class: [role, isCleared(view) && "cleared"] }, say(`role.${role}`), " ", h("strong", {}, number(found.get(role).length))))),
        h("div", { class: "tools" },
          opened.size > 0 && button("regroup", say("regroup")),
          track.nodes.some((node) => node.columns.length) && button("columns", say("columns"), { "aria-pressed": String(columns) }),
          button("out", "−", { "aria-label": say("zoom_out") }),
          button("in", "+", { "aria-label": say("zoom_in") }),
          button("fit", say("fit")))),
      canvas,
      h("p", { class: "drag muted small", "data-key": "drag", "aria-hidden": true }, say("drag")),
      folded.nodes.some((node) => sliceOf(node)?.whole === false) && h("p", { class: "muted small", "data-key": "slices" }, say("slice.legend")),
      failure && h("p", { class: "notice bad", "data-key": "failure" }, say("no_graph")),
      h("div", { class: "picked", "data-key": "picked", "aria-live": "polite" }, picked && describe(picked, track)),
      groups.length > 0 && h("div", { class: "tools groups", "data-key": "groups" },
        h("span", { class: "muted" }, say("expand")),
        groups.map((group) => button(group.id, sized(group), { title: `${say(`role.${group.role}`)}: ${group.members[0].name}…` }))),
      track.left_out > 0 && aside(say("left_out", { n: track.left_out })),
      opening("list", say("as_list"), roles.map((role) =>
        h("div", { "data-key": role },
          h("h3", {}, say(`role.${role}`)),
          h("ol", { class: "assets" }, found.get(role).map((node) => h("li", { "data-key": node.id }, describe(node, track))))))),
    ]);

    const withColumns = columns && !view.dark?.cause;
    graph?.draw({
      nodes: folded.nodes.map((node) => ({
        id: node.id, role: node.role, steps: node.steps, members: node.members?.length, on: isOn(node),
        name: node.members ? sized(node) : node.name,
        caption: caption(node),
        columns: withColumns ? node.columns : [],
        cleared: isCleared(view),
      })),
      edges: folded.edges,
      columnEdges: withColumns ? track.column_edges : [],
      traced: !view.dark?.cause,
      chosen,
    }, near);
  }

  function choose(id) {
    const group = folded.nodes.find((node) => node.id === id && node.members);
    if (group) opened.set(id, (opened.get(id) ?? 0) + PAGE);
    else chosen = chosen === id ? null : id;
    show(group?.members.slice(0, PAGE).map((node) => node.id));
  }

  root.addEventListener("click", (event) => {
    const pressed = event.target.closest("[data-action]");
    if (!pressed) return;
    const actions = {
      in: () => graph?.zoom(1.25),
      out: () => graph?.zoom(0.8),
      fit: () => graph?.fit(),
      columns: () => ((columns = !columns), show()),
      regroup: () => (opened.clear(), show()),
    };
    (actions[pressed.dataset.action] ?? choose)(pressed.dataset.action);
    if (!pressed.isConnected) root.querySelector(".tools button").focus();
  });

  let loading;
  return {
    root,
    /** Call it once `root` is on the page: the layout needs its width. */
    update(next) {
      view = next;
      show();
      loading ??= import("./incident-graph.js")
        .then(({ createGraph }) => void (gone || (graph = createGraph(canvas, choose))), (error) => (failure = error))
        .then(() => gone || show());
    },
    destroy() {
      gone = true;
      narrow.onchange = null;
      graph?.destroy();
    },
  };
}
