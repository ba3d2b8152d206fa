// Builds the page's elements. A string only ever becomes a text node.

export const byId = (id) => document.getElementById(id);

// biome-ignore lint/suspicious/noControlCharactersInRegex: Terminals' colour codes start with one.
const COLOURS = /\u001b\[[0-9;]*m/g;
// These are controls, and the marks that would make code read in another order than it runs.
const INVISIBLE = /(?![\t\n\r])[\p{Cc}\p{Bidi_Control}]/gu;

function visible(text) {
  const escaped = (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(COLOURS, "").replace(INVISIBLE, escaped);
}

/** Replaces an element's children. Those that are false or empty are left out. */
export function fill(element, ...children) {
  const present = children.flat(Number.POSITIVE_INFINITY).filter(Boolean);
  element.replaceChildren();
  for (const child of present) element.append(typeof child === "string" ? visible(child) : child);
  return element;
}

/** `shape` is a tag with its classes, such as "p.note". */
export function make(shape, ...children) {
  const [tag, ...classes] = shape.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, children);
}

export function button(shape, label, onclick) {
  return Object.assign(make(shape, label), { type: "button", onclick });
}

/** Draws only if `data` differs from the last time, which keeps the selection and what is folded open. */
export function redraw(element, data, draw) {
  const signature = JSON.stringify(data);
  if (element.signature !== signature) fill(Object.assign(element, { signature }), draw());
}

/** Gives `parent` one child for each item. A child that stays is never moved, so it keeps the focus. */
export function reconcile(parent, items, keyOf, create) {
  const wanted = new Set(items.map(keyOf));
  const known = new Map();
  for (const child of [...parent.children]) {
    if (wanted.has(child.key)) known.set(child.key, child);
    else child.remove();
  }
  let next = parent.firstElementChild;
  for (const item of items) {
    const child = known.get(keyOf(item)) ?? Object.assign(create(item), { key: keyOf(item) });
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
    child.update(item);
  }
}

/** A fold whose content is made when it is first opened. */
export function fold(shape, summary, content) {
  const details = make(shape, make("summary", summary));
  details.addEventListener("toggle", () => details.append(make("div.inside", content())), { once: true });
  return details;
}

/** A name keeps its colour wherever it appears. */
export function person(name) {
  const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 0);
  return Object.assign(make(`span.person.hue${hash % 6}`, name), { title: visible(name) });
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const baseName = (path) => path.split("/").pop() || path;

export function duration(millis) {
  const seconds = Math.max(millis, 0) / 1000;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : count(Math.floor(seconds / 86400), "day");
}

/** Resolves to whether the person agreed. The focus starts on Cancel. */
export function confirm(title, verb, ...content) {
  const dialog = byId("question");
  fill(byId("question-title"), title);
  fill(byId("question-text"), content);
  fill(byId("confirm"), verb).onclick = () => dialog.close("yes");
  byId("cancel").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  byId("cancel").focus();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

/** An error stays until it is dismissed. */
export function announce(text, isError) {
  const message = make(isError ? "div.message.error" : "div.message", make("span", text));
  message.append(button("button.quiet", "Dismiss", () => message.remove()));
  byId("messages").append(message);
  if (!isError) setTimeout(() => message.remove(), 6000);
}
