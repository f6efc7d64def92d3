// The pages that list calls, a request's timeline, and the rules. Each gives the elements under its heading.

import {el, empty, facts, hint, number, problem, table, when} from "./dom.js";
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
  let {calls, count, more} = await get(path, query);
  if (!calls.length) return [empty(none)];
  const list = el("ul", {class: "calls"}, calls.map((call) => item(call, me)));
  const older = more && button("Show older ones", async () => {
    const before = calls.at(-1).key, page = await get(path, {...query, before});
    if (calls.at(-1).key !== before) return; // A double click.
    ({calls, more} = page);
    list.append(...calls.map((call) => item(call, me)));
    if (!more) older.remove();
  });
  return [count > calls.length && hint(`The oldest ${calls.length} of ${number(count)}.`), list, older];
};

export async function followUps(query, me) {
  const found = await get("follow-ups");
  const part = (title, {calls, count}, none) => el("section", {}, el("h2", {}, title),
    count > calls.length && hint(`The first ${calls.length} of ${number(count)}.`),
    count ? el("ul", {class: "calls"}, calls.map((call) => item(call, me))) : hint(none));
  return [
    part("Scheduled", found.scheduled, "Nothing is scheduled."),
    part("To be undone", found.undo, "No undo is owed."),
    part("Not reviewed", found.review, "No review is open."),
  ];
}

async function download(name, path, query) {
  const href = URL.createObjectURL(await (await send(path, query)).blob());
  el("a", {href, download: name}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return "Downloaded. On a phone, Teams may not save it.";
}

export async function search(query, me) {
  const field = (label, name, more) => el("label", {}, label, el("input", {name, value: query[name], ...more}));
  const options = Object.entries({"": "Any", ...me.statuses}).map(([value, text]) => el("option", {value, selected: value === query.status}, text));
  const onsubmit = (event) => {
    event.preventDefault();
    const hash = `#search?${new URLSearchParams([...new FormData(event.target)].filter(([, value]) => value))}`;
    location.hash === hash ? dispatchEvent(new Event("hashchange")) : (location.hash = hash);
  };
  const form = el("form", {role: "search", onsubmit},
    field("Text", "text", {placeholder: "Whole words"}), field("Person", "person", {placeholder: "Name or address"}),
    field("Action", "tool", {placeholder: "issue_refund"}), el("label", {}, "Outcome", el("select", {name: "status"}, options)),
    field("From (UTC)", "since", {type: "date"}), field("To (UTC)", "until", {type: "date"}), el("button", {class: "primary"}, "Search"));
  const found = await listing("search", "No call matches.")(query, me).catch((error) => [problem(error.message)]);
  return [form, found.length > 1 && button("Download as CSV", () => download("approvals.csv", "search.csv", query)), found];
}

export async function request({id = ""}, me) {
  const path = `requests/${encodeURIComponent(id)}`, call = await get(path);
  const step = ({at, title, comment, details, erased}) =>
    el("li", {}, el("p", {}, el("strong", {}, title), " ", when(at), erased && el("span", {class: "badge"}, "Partly erased")), comment && el("blockquote", {}, comment), facts(details));
  const sendCard = () => send(`${path}/card`, {}, "POST").then(() => "The card is on its way to your chat.");
  const open = (index) => async () => location.assign((await (await send(`${path}/files/${index + 1}`, {}, "POST")).json()).url);
  return [el("section", {},
    el("h2", {}, call.subject, " ", badge(call.status, me)),
    hint(call.id),
    call.message && el("blockquote", {}, call.message),
    call.files.map((file, index) => button(`Open ${file}`, open(index))),
    call.is_theirs && button("Send me its card", sendCard),
    me.auditor && button("Download the evidence", () => download(`evidence-${call.id}.zip`, `${path}/evidence.zip`)),
    el("ol", {class: "timeline"}, call.steps.map(step)))];
}

export async function revisions(query) {
  const found = await get("revisions", query);
  const period = ({from, until}) => el("span", {class: "subtle"}, "From ", when(from), until ? [" until ", when(until)] : ", and in force now");
  if (found.revisions) {
    const item = (each) => el("li", {}, el("a", {href: `#revisions?revision=${each.revision}`}, el("strong", {}, `Revision ${each.revision}`), period(each)));
    return [el("ul", {class: "calls"}, found.revisions.map(item))];
  }
  const lines = (list) => el("pre", {}, list.map((line) => el({"+": "ins", "-": "del"}[line[0]] ?? "span", {}, `${line}\n`)));
  const {changes} = found, part = (title, ...content) => el("section", {}, el("h2", {}, title), content);
  return [
    part(`Revision ${found.revision}`, period(found)),
    changes && part("What changed in who approves what", changes.rules.length ? lines(changes.rules) : hint("Nothing."), changes.code.map((name) => hint(`${name} has changed.`))),
    changes?.text.length > 0 && part("What changed in the text", lines(changes.text)),
    Object.entries(found.texts).map(([name, text]) => part(name, el("pre", {}, text))),
  ];
}

function chainState(chain) {
  const checked = chain.checked ? `The newest ${number(chain.checked)} archived entries verify. ` : "";
  return [
    chain.problem && problem(chain.problem),
    facts([
      ["Entries", number(chain.sealed)],
      ["Archived", chain.archived === null ? "Not known" : number(chain.archived)],
      ...(chain.behind_since ? [["Oldest not archived", when(chain.behind_since)]] : []),
      ["Head", el("code", {}, chain.head)],
    ]),
    hint(`${checked}approval-bot audit verify checks the whole chain.`),
  ];
}

export async function rules() {
  const {rules, limits, chain} = await get("rules");
  const rows = rules.map((each) => [each.action, el("code", {}, each.when), each.rule, each.who, each.also]);
  return [
    el("section", {}, el("h2", {}, "Who approves what"), rows.length ? table("Rules", ["Action", "When", "Rule", "Who", "Also"], rows) : empty("The flow has no actions.")),
    limits.length > 0 && el("section", {}, el("h2", {}, "Limits"), table("Limits", ["Action", "Limit", "Is"], limits.map(Object.values))),
    el("section", {}, el("h2", {}, "The chain"), chainState(chain)),
  ];
}
