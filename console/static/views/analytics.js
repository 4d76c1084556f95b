// How the cases of the last days went. Every figure is the server's.

import { get } from "../api.js";
import { fill, h, refill } from "../dom.js";
import { dateTime, duration, number, percent, t, usd } from "../i18n.js";
import { live } from "../live.js";
import { setQuery } from "../router.js";
import { caseHref, emptyState, errorNotice, segmented, stat, timeAgo } from "../ui.js";
import { chart, table } from "./analytics-chart.js";

const RANGES = [7, 30, 90, 365];
const DEFAULT_DAYS = 30;
const TIME_UNITS = [86400, 3600, 60, 1];

export function mount(root, params) {
  let days = RANGES.find((range) => `${range}` === params.days) ?? DEFAULT_DAYS;
  const body = h("div", { class: "analytics" }, h("p", { class: "muted wide" }, t("analytics.loading")));
  const ranges = RANGES.map((range) => [range, t("analytics.days", { count: range })]);
  const picker = segmented(t("analytics.range"), ranges, days, (range) => {
    days = range;
    setQuery({ days });
    feed.refresh();
  });
  fill(root, h("div", { class: "page-head" }, h("h1", null, t("nav.analytics")), picker), body);
  const feed = live({
    read: () => get("/api/analytics", { days }),
    draw: (data) => refill(body, sections(data)),
    fail: (error) => fill(body, errorNotice(error, feed.refresh)),
    pauseMs: 3000,
  });
  return feed.stop;
}

function sections(data) {
  if (!data.cases) {
    const nothing = emptyState("analytics", t("analytics.empty", { count: data.days }), h("p", null, t("analytics.empty.help")));
    return [nothing, data.assertions.items.length > 0 && assertions(data.assertions), data.patrol.length > 0 && patrol(data.patrol)];
  }
  return [
    totals(data),
    ["diagnose", "acknowledge", "resolve"].map((name) => timing(name, data)),
    volume(data),
    offenders(data.offenders),
    assertions(data.assertions),
    memory(data.memory),
    patrol(data.patrol),
    writeBacks(data),
  ];
}

const card = (size, title, ...children) => h("section", { class: ["card stack", size] }, h("h2", null, title), children);
const note = (text) => h("p", { class: "muted" }, text);
const caseLink = (key, id, ...children) => h("a", { href: caseHref(id), "data-key": key }, children);

/** The server's days are in UTC, and would slip by one in the reader's zone. */
function periods({ trend, period_days }) {
  const options = { month: "short", day: "numeric", year: period_days > 1 ? "numeric" : undefined, timeZone: "UTC" };
  return { labels: trend.map(({ start }) => dateTime(start, options)), heading: t(period_days > 1 ? "analytics.week" : "analytics.day") };
}

function totals({ cases, statuses, grades, share_proven, memory, assertions, llm_usd, llm_unpriced }) {
  const open = cases - statuses.resolved - statuses.dismissed;
  const graded = grades.proven + grades.verified + grades.unexplained;
  return h(
    "dl",
    { class: "card stats wide" },
    stat(t("analytics.cases"), number(cases), t("analytics.open", { number: open })),
    stat(t("status.resolved"), number(statuses.resolved)),
    stat(t("status.dismissed"), number(statuses.dismissed), memory.muted > 0 && t("analytics.dismissed.note", { number: memory.muted })),
    stat(t("analytics.proven"), percent(share_proven), t("analytics.of", { part: grades.proven, whole: graded })),
    stat(t("analytics.hits"), number(memory.hits), t("analytics.hits.note")),
    stat(t("analytics.catches"), number(assertions.catches), t("analytics.catches.note")),
    stat(t("analytics.cost"), usd(llm_usd), llm_unpriced > 0 && t("analytics.cost.note")),
  );
}

function timing(name, data) {
  const title = t(`analytics.${name}`);
  const { count, median, p90 } = data[name];
  if (!count) return card("third", title, note(t("analytics.unreached")));
  const series = [{ name: t("analytics.median"), values: data.trend.map((period) => period[name]) }];
  const unit = (peak) => TIME_UNITS.find((size) => peak >= size) ?? 1;
  return card(
    "third",
    title,
    h("p", { class: "analytics-lead" }, h("strong", null, duration(median)), " ", t("analytics.spread", { p90: duration(p90), count })),
    chart({ id: name, title, ...periods(data), series, line: true, format: duration, unit }),
  );
}

function volume(data) {
  const title = t("analytics.volume");
  const series = [
    { name: t("grade.proven"), values: data.trend.map(({ proven }) => proven) },
    { name: t("analytics.other"), values: data.trend.map(({ cases, proven }) => cases - proven) },
  ];
  return card("half", title, chart({ id: "volume", title, ...periods(data), series }));
}

function offenders(found) {
  const title = t("analytics.offenders");
  if (!found.length) return card("half", title, note(t("analytics.offenders.none")));
  const row = ({ asset, name, cases, open, last_case, last_at }) => [
    h("a", { class: "mono", href: `#/?${new URLSearchParams({ q: asset })}`, "data-key": `offender ${asset}` }, name),
    number(cases),
    number(open),
    caseLink(`latest ${asset}`, last_case, timeAgo(last_at)),
  ];
  return card("half", title, table(title, ["origin", "cases", "still_open", "latest"].map((key) => t(`analytics.${key}`)), found.map(row)));
}

function assertions({ items }) {
  const title = t("analytics.assertions");
  if (!items.length) return card("half", title, note(t("analytics.assertions.none")));
  const row = ({ urn, statement, retired, catches, last_catch, case_id, promoted_at }) => [
    [statement, " ", retired && h("span", { class: "badge" }, t("analytics.retired"))],
    last_catch ? caseLink(`catch ${urn}`, last_catch, number(catches)) : number(catches),
    caseLink(`promoted ${urn}`, case_id, timeAgo(promoted_at)),
  ];
  return card("half", title, table(title, ["invariant", "catches", "promoted"].map((key) => t(`analytics.${key}`)), items.map(row)));
}

function memory({ hits, muted }) {
  const title = t("analytics.memory");
  if (!hits && !muted) return card("half", title, note(t("analytics.memory.none")));
  return card("half", title, h("dl", { class: "stats" }, stat(t("analytics.hits"), number(hits)), stat(t("analytics.muted"), number(muted))));
}

function patrol(newestFirst) {
  const title = t("analytics.patrol");
  if (!newestFirst.length) return card("half", title, note(t("analytics.patrol.none")));
  const passes = newestFirst.toReversed();
  const [last] = newestFirst;
  const failed = newestFirst.filter(({ error }) => error);
  const labels = passes.map(({ at }) => dateTime(at, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" }));
  // A pass that could not run measured nothing, which is not the same as no alarms.
  const series = [{ name: t("analytics.alarms"), values: passes.map(({ alarms, error }) => (error ? null : alarms)) }];
  const opened = passes.reduce((sum, pass) => sum + pass.opened, 0);
  return card(
    "half",
    title,
    h("dl", { class: "stats" }, stat(t("analytics.passes"), number(passes.length)), stat(t("analytics.opened"), number(opened)), stat(t("analytics.latest"), timeAgo(last.at))),
    failed.length > 0 && h("p", { class: "notice warn" }, t("analytics.patrol.failed", { number: failed.length, error: failed[0].error })),
    chart({ id: "patrol", title, labels, heading: t("analytics.pass"), series, legend: true }),
  );
}

function writeBacks(data) {
  const title = t("analytics.writes");
  const { total, cases, pending } = data.write_backs;
  const owed = Object.entries(pending).map(([destination, count]) => `${destination} (${number(count)})`);
  const series = [{ name: title, values: data.trend.map(({ write_backs }) => write_backs) }];
  return card(
    "half",
    title,
    h("dl", { class: "stats" }, stat(t("analytics.sent"), number(total)), stat(t("analytics.cases"), number(cases))),
    owed.length > 0 && h("p", { class: "notice warn" }, t("analytics.owed", { destinations: owed.join(", ") })),
    total > 0 && chart({ id: "writes", title, ...periods(data), series, legend: true }),
  );
}
