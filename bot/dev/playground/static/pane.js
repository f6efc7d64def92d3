// One chat: a person's private chat with the bot, or a channel.

import { drawCard, htmlOf } from "./cards.js";
import { Attachments, chip, make, showDialog } from "./files.js";

export async function act(body) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const response = await fetch("/playground/act", { method: "POST", body: JSON.stringify({ ...body, zone }) }).catch(() => {
    throw new Error("The bot is not answering. Start it again, and this page carries on.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export function fillSelect(select, people) {
  const addresses = (list) => list.map((each) => each.address ?? each.value).join();
  if (addresses([...select.options]) === addresses(people)) return;
  const chosen = select.value;
  select.replaceChildren(...people.map(({ name, address }) => new Option(name, address, false, address === chosen)));
}

export class Pane {
  constructor(chat, name, address) {
    this.element = document.querySelector("#pane").content.firstElementChild.cloneNode(true);
    this.address = address;
    this.drawn = new Map();
    this.pressed = new Set();
    this.count = make("b", {});
    this.tab = make("button", { type: "button", onclick: () => this.element.scrollIntoView({ block: "start" }) }, name, this.count);
    const find = (selector) => this.element.querySelector(selector);
    [this.log, this.notice, this.newer, this.role, this.actor] = [".log", ".notice", ".newer", ".who p", ".who select"].map(find);
    this.notice.onclick = () => this.tell("");
    this.newer.onclick = () => this.catchUp();
    this.log.onscroll = () => this.markUnseen();
    this.log.onpointerenter = ({ pointerType }) => (this.isPointedAt = pointerType === "mouse");
    this.log.onpointerleave = () => {
      this.isPointedAt = false;
      if (!this.mustHoldStill()) this.catchUp();
    };
    this.element.ariaLabel = find("h2").textContent = name;
    this.element.dataset.chat = chat;
    this.log.ariaLabel = `Messages of ${name}`;
    const initials = name.split(" ").map((word) => [...word][0]).slice(0, 2).join("");
    find(".avatar").textContent = address ? initials : "#";
    find(".avatar").style.setProperty("--hue", [...name].reduce((sum, char) => (sum * 31 + char.codePointAt(0)) % 360, 7));
    find(".who label").hidden = Boolean(address);
    find("form").hidden = !address;
    this.attachments = new Attachments(this.element);
    const box = find("textarea");
    box.ariaLabel = `Message from ${name}`;
    box.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      find("form").requestSubmit();
    };
    find("form").onsubmit = async (event) => {
      event.preventDefault();
      const [text, files] = [box.value.trim(), this.attachments.files];
      box.value = "";
      this.unseen = this.log.lastElementChild;
      this.catchUp();
      this.attachments.set([]);
      if (!(text || files.length) || (await this.send({ text }, files))) return;
      box.value = text;
      this.attachments.set(files);
    };
  }

  async send(body, attached = []) {
    try {
      const files = await Promise.all(attached.map(Attachments.uploaded));
      const { said, task } = await act({ by: this.address ?? this.actor.value, ...body, files });
      this.tell(task ? showDialog(task) : said);
      return true;
    } catch (error) {
      this.tell(error.message, true);
      return false;
    }
  }

  // A second click on one card, while the first is under way, is the same click.
  async press({ id }, action) {
    if (this.pressed.has(id)) return;
    this.pressed.add(id);
    await this.send({ message: id, ...action });
    this.pressed.delete(id);
  }

  // Someone who is about to press a button must not find another in its place.
  mustHoldStill() {
    const { scrollTop, clientHeight } = this.log;
    const isInSight = ({ offsetTop, offsetHeight }) => offsetTop < scrollTop + clientHeight && offsetTop + offsetHeight > scrollTop;
    return this.isPointedAt || [...this.drawn.values()].some(({ element, waits }) => waits && element !== this.unseen && isInSight(element));
  }

  // Scrolls to the end, but not past the start of the oldest card that is new and waits.
  catchUp() {
    for (const { element } of this.drawn.values()) element.style.height = "";
    if (!this.unseen) return;
    const first = [...this.drawn.values()].find(({ element, waits }) => waits && element.offsetTop >= this.unseen.offsetTop);
    this.log.scrollTop = first ? first.element.offsetTop - 8 : this.log.scrollHeight;
    this.unseen = null;
    this.markUnseen();
  }

  markUnseen() {
    const { scrollTop, clientHeight, scrollHeight } = this.log;
    if (scrollHeight - scrollTop - clientHeight < 4) this.unseen = null;
    this.newer.hidden = !this.unseen;
  }

  tell(text, isError = false) {
    this.notice.classList.toggle("error", isError);
    this.notice.textContent = text ?? "";
    this.notice.hidden = !text;
  }

  // Only what changed is redrawn, so that a half-typed comment stays.
  show(messages, typing) {
    for (const [id, { element }] of this.drawn) {
      if (messages.some((message) => message.id === id)) continue;
      element.remove();
      this.drawn.delete(id);
    }
    const holdStill = this.mustHoldStill();
    const isFirstDraw = !this.drawn.size;
    for (const message of messages) {
      const json = JSON.stringify(message);
      const old = this.drawn.get(message.id);
      if (old?.json === json) continue;
      const element = this.draw(message);
      const hadFocus = old?.element.contains(document.activeElement);
      if (old && holdStill) element.style.height = `${old.element.getBoundingClientRect().height}px`;
      old ? old.element.replaceWith(element) : this.log.append(element);
      if (old ? this.unseen === old.element : !this.unseen) this.unseen = element;
      if (hadFocus) element.focus({ preventScroll: true });
      this.drawn.set(message.id, { json, element, waits: /"verb":"(approve|answer)/.test(json) });
    }
    this.element.classList.toggle("is-typing", typing);
    this.count.textContent = [...this.drawn.values()].filter(({ waits }) => waits).length || "";
    if (isFirstDraw && messages.length === 1) this.unseen = null; // The welcome is read from its start.
    holdStill ? this.markUnseen() : this.catchUp();
  }

  draw(message) {
    const element = document.createElement("article");
    element.tabIndex = -1;
    element.className = message.card ? "card" : message.by ? "text mine" : message.ai ? "text ai" : "text";
    if (message.markdown) element.innerHTML = htmlOf(message.text);
    else element.append(message.card ? drawCard(message.card, (action) => this.press(message, action)) : message.text);
    element.append(...(message.files ?? []).map(chip));
    return element;
  }
}
