// Keeps the page in step with the server's snapshots.

import { make } from "./files.js";
import { Pane, act, fillSelect } from "./pane.js";

const $ = (selector) => document.querySelector(selector);
const panes = new Map();
let state;
let installed = "";
let audited = "";

function paneFor(chat) {
  if (!panes.has(chat)) {
    const person = state.people.find(({ address }) => `a:${address}` === chat);
    panes.set(chat, new Pane(chat, person?.name ?? `${state.channels[chat]?.name ?? "A"} channel`, person?.address));
    $("#panes").append(panes.get(chat).element);
    $("#people").append(panes.get(chat).tab);
  }
  return panes.get(chat);
}

function drawChats() {
  const requester = $("#requester").value;
  const room = (message) => message.chat.split(";")[0];
  const known = state.people.map(({ address }) => address);
  const inChannels = Object.values(state.channels).flatMap(({ members }) => members);
  const waiting = state.first_reviewers.filter((address) => known.includes(address) && !inChannels.includes(address));
  const chats = new Set([...[requester, ...waiting].map((address) => `a:${address}`), ...state.messages.map(room)]);
  for (const [chat, pane] of panes) {
    if (chats.has(chat)) continue;
    pane.element.remove();
    pane.tab.remove();
    panes.delete(chat);
  }
  for (const chat of chats) {
    const pane = paneFor(chat);
    const asks = pane.address === requester;
    if (asks && $("#panes").firstElementChild !== pane.element) {
      $("#panes").prepend(pane.element);
      $("#people").prepend(pane.tab);
    }
    pane.element.classList.toggle("asks", asks);
    pane.role.textContent = asks ? "Asks the agent" : pane.address ? "Reviews" : "Only its group can decide";
    pane.attachments.offer(pane.address ? state.samples : null, asks);
    const members = state.channels[chat]?.members ?? [];
    fillSelect(pane.actor, state.people.toSorted((a, b) => members.includes(b.address) - members.includes(a.address)));
    pane.show(state.messages.filter((message) => room(message) === chat), state.typing.includes(chat));
  }
  const cast = [requester, ...known].join();
  if (installed === cast) return;
  installed = cast;
  act({ by: requester }).catch(() => (installed = ""));
}

function drawAudit() {
  const json = JSON.stringify(state.audit);
  if (json === audited) return;
  audited = json;
  const step = ({ at, title, result, detail }) => {
    const time = make("time", {}, new Date(at).toLocaleTimeString([], { hour12: false }));
    const item = make("li", {}, time, make("b", {}, title), make("span", {}, detail));
    item.dataset.result = result;
    return item;
  };
  const list = $("#audit > ol");
  const atEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 40;
  const story = ({ subject, steps }) => make("li", { className: "request" }, subject && make("h3", {}, subject), make("ol", {}, ...steps.map(step)));
  list.replaceChildren(...state.audit.map(story));
  if (atEnd) list.scrollTop = list.scrollHeight;
}

function drawExamples() {
  const select = $("#examples select");
  $("#examples").hidden = !Object.keys(state.examples).length;
  if (select.options.length) return;
  select.append(...Object.entries(state.examples).map(([name, about]) => new Option(about, name, false, name === state.flow)));
  select.onchange = () => {
    select.disabled = true;
    sessionStorage.removeItem("requester");
    $("#offline").textContent = "Starting that example…";
    fetch(`/playground/examples/${select.value}`, { method: "POST" });
  };
}

function draw() {
  if (![state.flow, ""].includes($("#flow").textContent)) return location.reload();
  $("#flow").textContent = state.flow;
  $("#model").textContent = state.model ? `The model is ${state.model}.` : "No model is set, so pick an example.";
  $("#error").hidden = !state.error;
  $("#error").textContent = state.error;
  fillSelect($("#requester"), state.people);
  const remembered = sessionStorage.getItem("requester");
  if (state.people.some(({ address }) => address === remembered)) $("#requester").value = remembered;
  drawExamples();
  drawChats();
  drawAudit();
}

function showAudit(shown) {
  $("#audit").hidden = !shown;
  $("#show-audit").ariaPressed = shown;
}

$("#requester").onchange = ({ target }) => {
  sessionStorage.setItem("requester", target.value);
  draw();
};
$("#show-audit").onclick = () => showAudit($("#audit").hidden);
showAudit(innerWidth > 1100);

const events = new EventSource("/playground/events");
events.onerror = () => ($("#offline").hidden = false);
events.onopen = () => {
  installed = "";
  for (const pane of panes.values()) pane.tell("");
};
events.onmessage = ({ data }) => {
  $("#offline").hidden = true;
  state = JSON.parse(data);
  draw();
};
