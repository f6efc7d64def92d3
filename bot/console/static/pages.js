// The pages that list calls, a request's timeline, and the rules. Each gives the elements under its heading.

import {actionName, el, empty, facts, hint, language, number, problem, t, table, when} from "./dom.js";
import {get, send} from "./host.js";

const badge = (status, me) => el("span", {class: `badge ${status}`}, me.statuses[status] ?? status);

function item(call, me) {
  const about = el("span", {class: "subtle"}, call.from && `${call.from} · `, when(call.at), call.note && ` · ${call.note}`);
  return el("li", {}, el("a", {href: `#request?id=${call.id}`}, el("strong", {}, call.subject), badge(call.status, me), about));
}

// A button whose failure is shown beside it.
function button(text, act) {
  const said = el("span", {role: "status"});
  const onclick = () => act().then((text) => said.replaceChildren(text ?? ""), (error) => said.replaceChildren(problem(error.message)));
  return el("div", {class: "act"}, el("button", {type: "button", onclick}, text), said);
}

export const listing = (path, none) => async (query, me) => {
  let {calls, more} = await get(path, query);
  if (!calls.length) return [empty(none)];
  const list = el("ul", {class: "calls"}, calls.map((call) => item(call, me)));
  const older = more && button(t("Show older ones"), async () => {
    const before = calls.at(-1).key, page = await get(path, {...query, before});
    if (calls.at(-1).key !== before) return; // A double click.
    ({calls, more} = page);
    list.append(...calls.map((call) => item(call, me)));
    if (!more) older.remove();
  });
  return [list, older];
};

function part(title, {calls, count = calls.length}, none, me) {
  return el("section", {}, el("h2", {}, title, count > 0 && ` (${number(count)})`),
    count > calls.length && hint(t("The first {shown} of {count}.", {shown: calls.length, count: number(count)})),
    count ? el("ul", {class: "calls"}, calls.map((call) => item(call, me))) : hint(none));
}

// An auditor sees all that is stuck, and anyone else their own requests that are.
export async function overview(query, me) {
  const [waiting, stuck] = await Promise.all([get("waiting"), me.auditor && get("stuck")]);
  return [
    part(t("Waiting for you"), waiting, me.name ? t("Nothing waits for you.") : t("Choose a person under Read as, to see what waits for them."), me),
    part(t("Stuck"), stuck || {calls: waiting.own_stuck}, stuck ? t("Nothing is stuck.") : t("None of your requests is stuck."), me),
  ];
}

export async function followUps(query, me) {
  const found = await get("follow-ups");
  return [
    part(t("Scheduled"), found.scheduled, t("Nothing is scheduled."), me),
    part(t("To be undone"), found.undo, t("No undo is owed."), me),
    part(t("Not reviewed"), found.review, t("No review is open."), me),
  ];
}

async function download(name, path, query) {
  const href = URL.createObjectURL(await (await send(path, query)).blob());
  el("a", {href, download: name}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return t("Downloaded. On a phone, Teams may not save it.");
}

export async function search(query, me) {
  const field = (label, name, more) => el("label", {}, label, el("input", {name, value: query[name], ...more}));
  const choices = (named, chosen) => Object.entries({"": t("Any"), ...named}).map(([value, text]) => el("option", {value, selected: value === chosen}, text));
  const onsubmit = (event) => {
    event.preventDefault();
    const hash = `#search?${new URLSearchParams([...new FormData(event.target)].filter(([, value]) => value))}`;
    location.hash === hash ? dispatchEvent(new Event("hashchange")) : (location.hash = hash);
  };
  const form = el("form", {role: "search", onsubmit},
    field(t("Text"), "text", {placeholder: t("Whole words")}), field(t("Person"), "person", {placeholder: t("Name or address")}),
    field(t("Action"), "tool", {list: "actions"}), el("datalist", {id: "actions"}, choices(language.actions)),
    el("label", {}, t("Outcome"), el("select", {name: "status"}, choices(me.statuses, query.status))),
    field(t("From (UTC)"), "since", {type: "date"}), field(t("To (UTC)"), "until", {type: "date"}), el("button", {class: "primary"}, t("Search")));
  const found = await listing("search", t("No call matches."))(query, me).catch((error) => [problem(error.message)]);
  return [form, found.length > 1 && button(t("Download as CSV"), () => download("approvals.csv", "search.csv", query)), found];
}

export async function request({id = ""}, me) {
  const path = `requests/${encodeURIComponent(id)}`, call = await get(path);
  const step = ({at, title, comment, details, grounds, erased}) =>
    el("li", {}, el("p", {}, el("strong", {}, title), " ", when(at), erased && el("span", {class: "badge"}, t("Partly erased"))), comment && el("blockquote", {}, comment), facts(details),
      grounds.length > 0 && el("details", {}, el("summary", {}, t("What the rule saw")), facts(grounds)));
  const sendCard = () => send(`${path}/card`, {}, "POST").then(() => t("The card is on its way to your chat."));
  const open = (index) => async () => location.assign((await (await send(`${path}/files/${index + 1}`, {}, "POST")).json()).url);
  return [el("section", {},
    el("h2", {}, call.subject, " ", badge(call.status, me)),
    hint([call.from, call.id].filter(Boolean).join(" · ")),
    call.message && el("blockquote", {}, call.message),
    call.files.map((file, index) => button(t("Open {file}", {file}), open(index))),
    call.is_theirs && button(t("Send me its card"), sendCard),
    me.auditor && button(t("Download the evidence"), () => download(`evidence-${call.id}.zip`, `${path}/evidence.zip`)),
    el("ol", {class: "timeline"}, call.steps.map(step)))];
}

export async function revisions(query) {
  const found = await get("revisions", query);
  const period = ({from, until}) => el("span", {class: "subtle"}, when(from), " – ", until ? when(until) : t("in force now"));
  if (found.revisions) {
    const item = (each) => el("li", {}, el("a", {href: `#revisions?revision=${each.revision}`}, el("strong", {}, t("Revision {revision}", each)), period(each)));
    return [el("ul", {class: "calls"}, found.revisions.map(item))];
  }
  const lines = (list) => el("pre", {}, list.map((line) => el({"+": "ins", "-": "del"}[line[0]] ?? "span", {}, `${line}\n`)));
  const {changes} = found, section = (title, ...content) => el("section", {}, el("h2", {}, title), content);
  return [
    section(t("Revision {revision}", found), period(found)),
    changes && section(t("What changed in who approves what"), changes.rules.length ? lines(changes.rules) : hint(t("Nothing.")), changes.code.map((name) => hint(t("{name} has changed.", {name})))),
    changes?.text.length > 0 && section(t("What changed in the text"), lines(changes.text)),
    Object.entries(found.texts).map(([name, text]) => section(name, el("pre", {}, text))),
  ];
}

function chainState(chain) {
  const checked = chain.checked ? t("The newest {count} archived entries verify.", {count: number(chain.checked)}) : "";
  return [
    chain.problem && problem(chain.problem),
    facts([
      [t("Entries"), number(chain.sealed)],
      [t("Archived"), chain.archived === null ? t("Not known") : number(chain.archived)],
      ...(chain.behind_since ? [[t("Oldest not archived"), when(chain.behind_since)]] : []),
      [t("Head"), el("code", {}, chain.head)],
    ]),
    hint(`${checked} ${t("approval-bot audit verify checks the whole chain.")}`),
  ];
}

export async function rules() {
  const {rules, limits, chain} = await get("rules");
  const rows = rules.map((each) => [actionName(each.action), el("code", {}, each.when), each.rule, each.who, each.also]);
  return [
    el("section", {}, el("h2", {}, t("Who approves what")), rows.length ? table(t("Rules"), [t("Action"), t("When"), t("Rule"), t("Who"), t("Also")], rows) : empty(t("The flow has no actions."))),
    limits.length > 0 && el("section", {}, el("h2", {}, t("Limits")), table(t("Limits"), [t("Action"), t("Limit"), t("Is")], limits.map(Object.values).map(([action, ...rest]) => [actionName(action), ...rest]))),
    el("section", {}, el("h2", {}, t("The chain")), chainState(chain)),
  ];
}
