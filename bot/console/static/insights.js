// The insights page. Every chart has its figures in a table too.

import {actionName, el, empty, hint, number, t, table} from "./dom.js";
import {get} from "./host.js";

const endings = () => ({approved: t("Approved by people"), unasked: t("Ran unasked"), rejected: t("Rejected"), denied: t("Denied by a rule"), other: t("Other")});
const times = () => [t("Under 1 min"), t("Up to 15 min"), t("Up to 1 h"), t("Up to 4 h"), t("Up to 1 day"), t("Longer")];

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const figures = (name, heads, rows) => el("details", {}, el("summary", {}, t("Figures")), table(name, heads, rows));

function legend(entries) {
  return el("ul", {class: "legend"}, entries.map(([kind, text]) => el("li", {}, el("i", {class: kind}), text)));
}

function volume({dates, days}) {
  const ENDINGS = endings();
  const counts = (date) => Object.keys(ENDINGS).map((kind) => days[date]?.[kind] ?? 0);
  const most = Math.max(...dates.map((date) => sum(counts(date))));
  if (!most) return [empty(t("No call has ended in this time."))];
  const bars = dates.flatMap((date, x) => {
    let y = most;
    return Object.entries(ENDINGS).map(([kind, text], index) => {
      const height = counts(date)[index];
      return height > 0 && el("rect", {class: kind, x: x + 0.12, width: 0.76, y: (y -= height), height}, el("title", {}, `${date}, ${text}: ${height}`));
    });
  });
  const total = number(sum(dates.flatMap(counts)));
  const chart = {class: "volume", viewBox: `0 0 ${dates.length} ${most}`, preserveAspectRatio: "none", role: "img", "aria-label": `${t("Calls by day")}: ${t("{total} in all", {total})}`};
  return [
    legend(Object.entries(ENDINGS)),
    el("p", {class: "axis"}, el("span", {}, t("{most} a day", {most: number(most)})), el("span", {}, t("{total} in all", {total}))),
    el("svg", chart, bars),
    el("p", {class: "axis"}, el("span", {}, dates[0]), el("span", {}, `${dates.at(-1)} (UTC)`)),
    figures(t("Calls by day"), [t("Day"), ...Object.values(ENDINGS)], dates.filter((date) => days[date]).map((date) => [date, ...counts(date).map(number)])),
  ];
}

function speed({stages}) {
  const TIMES = times();
  if (!stages.length) return [empty(t("Nobody has decided anything in this time."))];
  const name = ({tool, stage}) => [actionName(tool), stage].filter(Boolean).join(": ");
  const bar = (stage) => {
    let x = 0;
    const parts = stage.calls.map((width, index) => el("rect", {class: `time${index}`, x: (x += width) - width, width, height: 1}, el("title", {}, `${TIMES[index]}: ${width}`)));
    return [
      el("p", {class: "axis"}, el("strong", {}, name(stage)), el("span", {}, t("{count} decided", {count: number(x)}))),
      el("svg", {class: "speed", viewBox: `0 0 ${x} 1`, preserveAspectRatio: "none", role: "img", "aria-label": `${t("Time to decide")}: ${name(stage)}`}, parts),
    ];
  };
  return [
    legend(TIMES.map((text, index) => [`time${index}`, text])),
    stages.slice(0, 20).flatMap(bar),
    figures(t("Time to decide"), [t("Stage"), ...TIMES], stages.map((stage) => [name(stage), ...stage.calls.map(number)])),
  ];
}

function toLoosen({rules, fewest, quick_seconds}) {
  const rows = rules.map((each) => [actionName(each.tool), each.rule, number(each.requests), each.try === "log" ? t("None flagged") : t("{count} within seconds", {count: number(each.quick)}), `do: ${each.try}`]);
  return [
    hint(t("Each has {fewest} or more requests, none rejected or changed, and nine in ten approved within {quick_seconds} seconds. Or it has as many reviews, and none flagged. Try the looser rule with approval-bot replay.", {fewest, quick_seconds})),
    rows.length ? table(t("Rules to loosen"), [t("Action"), t("Rule"), t("Requests"), t("Because"), t("Try")], rows) : empty(t("No rule is like that.")),
  ];
}

export async function insights({days = "30"}) {
  const found = await get("insights", {days});
  const periods = ["7", "30", "90", "365"].map((value) => el("a", {href: `#insights?days=${value}`, "aria-current": value === days && "true"}, t("{days} days", {days: value})));
  return [
    el("p", {class: "periods"}, periods),
    el("section", {}, el("h2", {}, t("Calls by day")), volume(found)),
    el("section", {}, el("h2", {}, t("Time to decide, by stage")), speed(found)),
    el("section", {}, el("h2", {}, t("Always approved within seconds")), toLoosen(found)),
  ];
}
