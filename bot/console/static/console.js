// Signs in, and draws the page that the address names.

import {el, problem} from "./dom.js";
import {get, start} from "./host.js";
import {insights} from "./insights.js";
import {followUps, listing, request, revisions, rules, search} from "./pages.js";

const PAGES = {
  waiting: {title: "Waiting for you", draw: listing("waiting", "Nothing waits for you."), own: true},
  asked: {title: "You asked", draw: listing("asked", "You have not asked for anything yet."), own: true},
  decided: {title: "You decided", draw: listing("decided", "You have not decided anything yet."), own: true},
  search: {title: "All calls", draw: search, auditors: true},
  stuck: {title: "Stuck", draw: listing("stuck", "Nothing is stuck."), auditors: true},
  later: {title: "Still to come", draw: followUps, auditors: true},
  insights: {title: "Insights", draw: insights, auditors: true},
  rules: {title: "Rules and chain", draw: rules, auditors: true},
  revisions: {title: "Policy history", draw: revisions, auditors: true},
  request: {title: "Request", draw: request},
};
const main = document.querySelector("main");
let latest = 0;

function show(...children) {
  main.replaceChildren(el("div", {}, children));
  main.setAttribute("aria-busy", "false");
}

async function draw(me) {
  const offered = Object.entries(PAGES).filter(([, page]) => (page.own && (me.name || !me.auditor)) || (page.auditors && me.auditor));
  const [wanted, query] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(PAGES, wanted) ? wanted : offered[0][0], turn = ++latest;
  document.querySelector("nav").replaceChildren(...offered.map(([key, page]) => el("a", {href: `#${key}`, "aria-current": key === name && "page"}, page.title)));
  document.title = `${PAGES[name].title} · Approvals`;
  main.setAttribute("aria-busy", "true");
  const content = await PAGES[name].draw(Object.fromEntries(new URLSearchParams(query)), me).catch((error) => problem(error.message));
  if (turn !== latest) return; // They have moved on.
  show(me.frozen.map(problem), el("h1", {}, PAGES[name].title), content);
  if (turn > 1) main.focus({preventScroll: true});
}

function reader(me) {
  if (!me.choices.length) return me.name;
  const as = new URLSearchParams(location.search).get("as") ?? "";
  const options = me.choices.map(({address, name}) => el("option", {value: address, selected: address === as}, name));
  const onchange = (event) => location.assign(`?${new URLSearchParams({as: event.target.value})}`);
  return el("label", {}, "Read as ", el("select", {onchange}, options));
}

try {
  await start();
  const me = await get("me");
  document.querySelector("#flow").append(me.flow);
  document.querySelector("#reader").append(reader(me));
  addEventListener("hashchange", () => draw(me));
  await draw(me);
} catch (error) {
  show(problem(error.message));
}
