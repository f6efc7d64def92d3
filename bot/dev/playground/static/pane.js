// One chat: a person's private chat with the bot, or a channel.

import { drawCard, htmlOf } from "./cards.js";
import { Attachments, chip, showDialog } from "./files.js";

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
    const find = (selector) => this.element.querySelector(selector);
    [this.log, this.notice, this.role, this.actor] = [".log", ".notice", ".who p", ".who select"].map(find);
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

  // A second click, while the first is under way, is the same click.
  async press(message, action) {
    if (this.pressing) return;
    this.pressing = true;
    await this.send({ message: message.id, ...action });
    this.pressing = false;
  }

  tell(text, isError = false) {
    this.notice.classList.toggle("error", isError);
    this.notice.textContent = text ?? "";
    this.notice.hidden = !text;
  }

  // Only what changed is redrawn, so that a half-typed comment stays. Returns whether anything is new.
  show(messages, typing) {
    for (const [id, { element }] of this.drawn) {
      if (messages.some((message) => message.id === id)) continue;
      element.remove();
      this.drawn.delete(id);
    }
    const before = this.drawn.size;
    const atEnd = this.log.scrollHeight - this.log.scrollTop - this.log.clientHeight < 40;
    for (const message of messages) {
      const json = JSON.stringify(message);
      const old = this.drawn.get(message.id);
      if (old?.json === json) continue;
      const element = this.draw(message);
      const hadFocus = old?.element.contains(document.activeElement);
      old ? old.element.replaceWith(element) : this.log.append(element);
      if (hadFocus) element.focus({ preventScroll: true });
      this.drawn.set(message.id, { json, element });
    }
    this.element.classList.toggle("is-typing", typing);
    const grew = this.drawn.size > before;
    if (grew || atEnd) this.log.scrollTop = this.log.scrollHeight;
    return grew;
  }

  draw(message) {
    const element = document.createElement("article");
    element.tabIndex = -1;
    element.className = message.card ? "card" : message.by ? "text mine" : "text";
    if (message.markdown) element.innerHTML = htmlOf(message.text);
    else element.append(message.card ? drawCard(message.card, (action) => this.press(message, action)) : message.text);
    element.append(...(message.files ?? []).map(chip));
    return element;
  }
}
