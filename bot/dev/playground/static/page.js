// Keeps the page in step with the server's snapshots.

import { Pane, act, fillSelect } from "./pane.js";

const $ = (selector) => document.querySelector(selector);
const panes = new Map();
let state;
let installed = "";

function paneFor(chat) {
  if (!panes.has(chat)) {
    const person = state.people.find(({ address }) => `a:${address}` === chat);
    panes.set(chat, new Pane(chat, person?.name ?? `${state.channels[chat]?.name ?? "A"} channel`, person?.address));
    $("#panes").append(panes.get(chat).element);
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
  for (const chat of chats) {
    const settled = panes.size >= chats.size - 1 && installed;
    const pane = paneFor(chat);
    const asks = pane.address === requester;
    if (asks && $("#panes").firstElementChild !== pane.element) $("#panes").prepend(pane.element);
    pane.element.classList.toggle("asks", asks);
    pane.role.textContent = asks ? "Asks the agent" : pane.address ? "Reviews" : "Only its group can decide";
    const members = state.channels[chat]?.members ?? [];
    fillSelect(pane.actor, state.people.toSorted((a, b) => members.includes(b.address) - members.includes(a.address)));
    const grew = pane.show(state.messages.filter((message) => room(message) === chat), state.typing.includes(chat));
    if (grew && settled && innerWidth > 800) pane.element.scrollIntoView({ inline: "nearest", block: "nearest" });
  }
  if (installed !== requester) act({ by: (installed = requester) });
}

function drawAudit() {
  const list = $("#audit ol");
  const last = Number(list.lastElementChild?.value ?? 0);
  for (const entry of state.audit.filter(({ seq }) => seq > last)) {
    const part = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
    const item = Object.assign(document.createElement("li"), { value: entry.seq });
    item.dataset.result = entry.verdict ?? entry.status ?? "";
    const args = ["proposed", "edited"].includes(entry.event) && entry.args;
    const facts = [entry.tool, entry.by, [entry.to ?? []].flat().join(", "), args];
    const title = [entry.event.replaceAll("_", " "), entry.verdict ?? entry.status ?? entry.do].filter(Boolean).join(": ");
    item.append(part("time", entry.at.slice(11, 19)), part("b", title), part("span", facts.filter(Boolean).join(" · ")));
    list.append(item);
    list.scrollTop = list.scrollHeight;
  }
}

function draw() {
  $("#flow").textContent = state.flow;
  $("#model").textContent = state.model || "No model: typed calls";
  $("#error").hidden = !state.error;
  $("#error").textContent = state.error;
  fillSelect($("#requester"), state.people);
  const remembered = sessionStorage.getItem("requester");
  if (state.people.some(({ address }) => address === remembered)) $("#requester").value = remembered;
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
events.onmessage = ({ data }) => {
  $("#offline").hidden = true;
  state = JSON.parse(data);
  draw();
};
