// Signs in, and draws the page that the address names.

import {el, language, problem, t} from "./dom.js";
import {get, start} from "./host.js";
import {insights} from "./insights.js";
import {followUps, listing, overview, request, revisions, rules, search} from "./pages.js";

const pages = () => ({
  waiting: {title: t("Overview"), draw: overview, own: true, auditors: true},
  asked: {title: t("You asked"), draw: listing("asked", t("You have not asked for anything yet.")), own: true},
  decided: {title: t("You decided"), draw: listing("decided", t("You have not decided anything yet.")), own: true},
  search: {title: t("All calls"), draw: search, auditors: true},
  later: {title: t("Still to come"), draw: followUps, auditors: true},
  insights: {title: t("Insights"), draw: insights, auditors: true},
  rules: {title: t("Rules and chain"), draw: rules, auditors: true},
  revisions: {title: t("Policy history"), draw: revisions, auditors: true},
  request: {title: t("Request"), draw: request},
});
const main = document.querySelector("main");
let latest = 0;

function show(...children) {
  main.replaceChildren(el("div", {}, children));
  main.setAttribute("aria-busy", "false");
}

async function draw(me) {
  const PAGES = pages();
  const offered = Object.entries(PAGES).filter(([, page]) => (page.own && (me.name || !me.auditor)) || (page.auditors && me.auditor));
  const [wanted, query] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(PAGES, wanted) ? wanted : offered[0][0], turn = ++latest;
  document.querySelector("nav").replaceChildren(...offered.map(([key, page]) => el("a", {href: `#${key}`, "aria-current": key === name && "page"}, page.title)));
  document.title = `${PAGES[name].title} · ${t("Approvals")}`;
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
  return el("label", {}, t("Read as"), " ", el("select", {onchange}, options));
}

try {
  await start();
  const me = await get("me");
  Object.assign(language, {locale: me.locale, words: me.words, actions: me.actions});
  document.documentElement.lang = me.locale;
  document.querySelector("header strong").textContent = t("Approvals");
  document.querySelector("#flow").append(me.flow);
  document.querySelector("#reader").append(reader(me));
  addEventListener("hashchange", () => draw(me));
  await draw(me);
} catch (error) {
  show(problem(error.message));
}
