// Builds elements. Text only ever becomes a text node, so nothing that a user wrote can become markup.

const SHAPES = new Set(["svg", "rect", "line", "title"]);

export function el(tag, attributes = {}, ...children) {
  const node = SHAPES.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const language = {locale: "en", words: {}, actions: {}};
export const actionName = (name) => (Object.hasOwn(language.actions, name) ? language.actions[name] : name);

// A sentence in the flow's language. The server finds these calls, so its first argument is always a literal.
export const t = (english, values = {}) => (language.words[english] ?? english).replace(/\{(\w+)\}/g, (_, name) => values[name]);
export const number = (value) => value.toLocaleString(language.locale);
export const empty = (text) => el("p", {class: "empty"}, text);
export const hint = (text) => el("p", {class: "subtle"}, text);
export const problem = (text) => el("p", {class: "problem", role: "alert"}, text);

export function when(at) {
  return el("time", {datetime: at, title: at}, new Date(at).toLocaleString(language.locale, {dateStyle: "medium", timeStyle: "short"}));
}

export function facts(pairs) {
  const shown = (name, value) => (value.heads ? el("dd", {class: "wide"}, table(name, value.heads, value.rows)) : el("dd", {}, value));
  return pairs.length > 0 && el("dl", {}, pairs.map(([name, value]) => [el("dt", {}, name), shown(name, value)]));
}

// On a phone each row becomes a block, whose cells are labelled from `data-label`.
export function table(name, heads, rows) {
  const line = (cells) => el("tr", {}, cells.map((cell, index) => el("td", {"data-label": heads[index]}, cell)));
  const head = el("tr", {}, heads.map((text) => el("th", {scope: "col"}, text)));
  return el("table", {"aria-label": name}, el("thead", {}, head), el("tbody", {}, rows.map(line)));
}
