// A case as it stood at one moment of its timeline.

/** The last moment is the view itself. Before it, a stage's findings show only once that stage is done. */
export function asOf(view, index) {
  if (index >= view.timeline.length - 1) return view;
  const past = view.timeline.slice(0, index + 1);
  const now = past.at(-1);
  const rank = (name) => view.stages.findIndex((stage) => stage.name === name);
  // A stage may write no line, so one that is behind a finished stage is finished too.
  const reached = Math.max(-1, ...past.filter((moment) => moment.done).map((moment) => rank(moment.stage)));
  const done = (name) => rank(name) <= reached && view.stages[rank(name)]?.state === "done";
  const after = (name, value, otherwise = []) => (done(name) ? value : otherwise);
  const graded = rank("investigator") < 0 ? "verification" : "investigator";
  const stage = (each, at) => {
    if (at <= reached) return { ...each, summary: past.findLast((moment) => moment.stage === each.name)?.text ?? "" };
    const state = at > reached + 1 ? "pending" : ["verdict", "resolution"].includes(each.name) ? "waiting" : "running";
    return { ...each, state, summary: "", ended_at: null, queries: [], cost: { warehouse_queries: 0 } };
  };
  const by = (at) => new Date(at) <= new Date(now.at);
  const undecided = { status: "pending", decided_by: null, outcome: "", output: "", recheck: "" };
  const decided = (proposal) => view.audit.some((entry) => by(entry.at) && entry.action.endsWith(proposal.id) && !entry.action.startsWith("propose"));
  return {
    ...view,
    status: now.status,
    cost: now.cost,
    timeline: past,
    stages: view.stages.map(stage),
    dark: { cause: !done(graded), blast: !done("context") },
    checks: view.checks.map((check) => ({
      ...check,
      ...after("evidence", {}, { failing_rows: null, error: null, sample: [] }),
      replay: after(graded, check.replay, null),
    })),
    grade: after(graded, view.grade, null),
    metadata_only: after(graded, view.metadata_only, false),
    recurrence_of: after(graded, view.recurrence_of, null),
    muted_by: after(graded, view.muted_by, null),
    ...Object.fromEntries(["causes", "slices", "changes", "ruled_out", "limits", "steps", "recalls", "memory_notes"].map((name) => [name, after(graded, view[name])])),
    owners: after("context", view.owners),
    diagnosis: after("diagnosis", view.diagnosis, null),
    remedies: after("remedies", view.remedies),
    proposals: after("remedies", view.proposals).map((proposal) => (decided(proposal) ? proposal : { ...proposal, ...undecided })),
    refusals: view.refusals.filter((refusal) => by(refusal.at)),
    pending: {},
    verdict: after("verdict", view.verdict, null),
    promotions: after("verdict", view.promotions),
    audit: view.audit.filter((entry) => by(entry.at)),
  };
}
