// The files that are about to be sent from one chat: chosen, pasted, dropped, or one of the flow's samples.

export const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};

export const chip = (name) => make("span", { className: "file" }, name);

export function showDialog({ type, value }) {
  if (type === "message") return value;
  document.querySelector("#viewer iframe").src = new URL(value.url).pathname;
  document.querySelector("#viewer").showModal();
}

export class Attachments {
  constructor(pane) {
    this.files = [];
    const find = (selector) => pane.querySelector(selector);
    [this.list, this.samples, this.button] = [".attached", ".samples", ".attach"].map(find);
    const picker = find("input[type=file]");
    const take = (event, files) => {
      if (this.button.hidden || !files.length) return;
      event.preventDefault();
      this.set([...this.files, ...files]);
      find("form textarea").focus();
    };
    this.button.onclick = () => picker.click();
    picker.onchange = (event) => (take(event, picker.files), (picker.value = ""));
    pane.onpaste = (event) => take(event, event.clipboardData.files);
    pane.ondrop = (event) => take(event, event.dataTransfer.files);
    pane.ondragover = (event) => this.button.hidden || event.preventDefault();
  }

  // `names` is null if the flow takes no files.
  offer(names, withSamples) {
    this.button.hidden = !names;
    this.samples.hidden = !(withSamples && names?.length);
    if (this.offered === String(names)) return;
    this.offered = String(names);
    const attach = (name) => () => (this.set([...this.files, { name }]), (this.samples.open = false));
    this.samples.lastElementChild.replaceChildren(...(names ?? []).map((name) => make("button", { type: "button", onclick: attach(name) }, name)));
  }

  set(files) {
    this.files = files;
    const remove = (file) => make("button", { ariaLabel: `Remove ${file.name}`, onclick: () => this.set(files.filter((each) => each !== file)) }, "×");
    this.list.replaceChildren(...files.map((file) => make("li", {}, chip(file.name), remove(file))));
  }

  // A sample needs no upload.
  static async uploaded(file) {
    if (!(file instanceof File)) return file;
    const response = await fetch("/playground/uploads", { method: "POST", body: file });
    return { name: file.name, ...(await response.json()) };
  }
}
