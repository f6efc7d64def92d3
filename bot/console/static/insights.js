// The insights page. Every chart has its figures in a table too.

import {el, empty, hint, number, table} from "./dom.js";
import {get} from "./host.js";

const ENDINGS = {approved: "Approved by people", unasked: "Ran unasked", rejected: "Rejected", denied: "Denied by a rule", other: "Other"};
const TIMES = ["Under 1 min", "Up to 15 min", "Up to 1 h", "Up to 4 h", "Up to 1 day", "Longer"];
const PERIODS = {7: "7 days", 30: "30 days", 90: "90 days", 365: "A year"};

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const figures = (name, heads, rows) => el("details", {}, el("summary", {}, "Figures"), table(name, heads, rows));

function legend(entries) {
  return el("ul", {class: "legend"}, entries.map(([kind, text]) => el("li", {}, el("i", {class: kind}), text)));
}

function volume({dates, days}) {
  const counts = (date) => Object.keys(ENDINGS).map((kind) => days[date]?.[kind] ?? 0);
  const most = Math.max(...dates.map((date) => sum(counts(date))));
  if (!most) return [empty("No call has ended in this time.")];
  const bars = dates.flatMap((date, x) => {
    let y = most;
    return Object.entries(ENDINGS).map(([kind, text], index) => {
      const height = counts(date)[index];
      return height > 0 && el("rect", {class: kind, x: x + 0.12, width: 0.76, y: (y -= height), height}, el("title", {}, `${date}, ${text}: ${height}`));
    });
  });
  const total = number(sum(dates.flatMap(counts)));
  const chart = {class: "volume", viewBox: `0 0 ${dates.length} ${most}`, preserveAspectRatio: "none", role: "img", "aria-label": `Calls by day: ${total} in all`};
  return [
    legend(Object.entries(ENDINGS)),
    el("p", {class: "axis"}, el("span", {}, `${number(most)} a day`), el("span", {}, `${total} in all`)),
    el("svg", chart, bars),
    el("p", {class: "axis"}, el("span", {}, dates[0]), el("span", {}, `${dates.at(-1)} (UTC)`)),
    figures("Calls by day", ["Day", ...Object.values(ENDINGS)], dates.filter((date) => days[date]).map((date) => [date, ...counts(date).map(number)])),
  ];
}

function speed({stages}) {
  if (!stages.length) return [empty("Nobody has decided anything in this time.")];
  const name = ({tool, stage}) => (stage ? `${tool}: ${stage}` : tool);
  const bar = (stage) => {
    let x = 0;
    const parts = stage.calls.map((width, index) => el("rect", {class: `time${index}`, x: (x += width) - width, width, height: 1}, el("title", {}, `${TIMES[index]}: ${width}`)));
    return [
      el("p", {class: "axis"}, el("strong", {}, name(stage)), el("span", {}, `${number(x)} decided`)),
      el("svg", {class: "speed", viewBox: `0 0 ${x} 1`, preserveAspectRatio: "none", role: "img", "aria-label": `Time to decide for ${name(stage)}`}, parts),
    ];
  };
  return [
    legend(TIMES.map((text, index) => [`time${index}`, text])),
    stages.slice(0, 20).flatMap(bar),
    figures("Time to decide", ["Stage", ...TIMES], stages.map((stage) => [name(stage), ...stage.calls.map(number)])),
  ];
}

function toLoosen({rules, fewest, quick_seconds}) {
  const rows = rules.map((each) => [each.tool, each.rule, number(each.requests), each.try === "log" ? "None flagged" : `${number(each.quick)} within seconds`, `do: ${each.try}`]);
  return [
    hint(`Each has ${fewest} or more requests, none rejected or changed, and nine in ten approved within ${quick_seconds} seconds. Or it has as many reviews, and none flagged. Try the looser rule with approval-bot replay.`),
    rows.length ? table("Rules to loosen", ["Action", "Rule", "Requests", "Because", "Try"], rows) : empty("No rule is like that."),
  ];
}

export async function insights({days = "30"}) {
  const found = await get("insights", {days});
  const periods = Object.entries(PERIODS).map(([value, text]) => el("a", {href: `#insights?days=${value}`, "aria-current": value === days && "true"}, text));
  return [
    el("p", {class: "periods"}, periods),
    el("section", {}, el("h2", {}, "Calls by day"), volume(found)),
    el("section", {}, el("h2", {}, "Time to decide, by stage"), speed(found)),
    el("section", {}, el("h2", {}, "Always approved within seconds"), toLoosen(found)),
  ];
}
