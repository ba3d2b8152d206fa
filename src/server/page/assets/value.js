// Colours Clojure, and folds printed values. What does not read is shown as it is.

import { button, count, fold, make } from "./dom.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|;[^\n]*|\\.\w*|…\d+ more|#?[({]|[[\])}]|[^\s,;"()[\]{}]+/gs;
const MAX_COLOURED = 16000;
const INLINE_LENGTH = 80;
const ITEMS_AT_ONCE = 100;

const opens = (token) => /^(#?[({]|\[)$/.test(token);
const closes = (token) => /^[\])}]$/.test(token);

function colour(token, previous) {
  if (/^["\\]/.test(token)) return "string";
  if (token[0] === ";") return "comment";
  if (token[0] === ":") return "keyword";
  if (/^([+-]?\d|(nil|true|false)$)/.test(token)) return "literal";
  if (opens(token) || closes(token)) return "bracket";
  return previous === "(" ? "head" : null;
}

export function highlight(code) {
  const pieces = [];
  let [end, previous] = [0, ""];
  for (const { 0: token, index } of code.slice(0, MAX_COLOURED).matchAll(TOKEN)) {
    const name = colour(token, previous);
    previous = token;
    if (!name) continue;
    pieces.push(code.slice(end, index), make(`span.${name}`, token));
    end = index + token.length;
  }
  return [pieces, code.slice(end)];
}

/** Gives the top-level forms. A tag belongs to the form after it, and a cut closes whatever is open. */
function read(text) {
  const stack = [{ items: [] }];
  let tagStart = null;
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    const end = index + token.length;
    if (closes(token) && stack.length > 1) {
      stack.pop().end = end;
    } else if (/^#[\w:]/.test(token)) {
      tagStart ??= index;
    } else {
      const form = { start: tagStart ?? index, end };
      tagStart = null;
      stack.at(-1).items.push(form);
      if (opens(token)) stack.push(Object.assign(form, { end: text.length, items: [], isMap: token === "{" }));
    }
  }
  return stack[0].items;
}

function draw(text, form, key) {
  const source = (part, limit) => text.slice(part.start, Math.min(part.end, part.start + limit));
  const label = key && [highlight(source(key, text.length)), " "];
  if (!form.items || form.end - form.start <= INLINE_LENGTH) {
    return make("div.leaf", label, highlight(source(form, text.length)));
  }
  // The JVM ends a collection so when the rest is left out, or is still lazy.
  const cut = form.items.slice(-1).find((last) => text[last.start] === "…");
  const length = form.items.length - (cut ? 1 : 0);
  const isMap = form.isMap && length % 2 === 0;
  const size = isMap ? length / 2 : length;
  const item = (index) =>
    isMap ? draw(text, form.items[2 * index + 1], form.items[2 * index]) : draw(text, form.items[index]);
  const from = (first) => {
    const last = Math.min(first + ITEMS_AT_ONCE, size);
    const more = button("button.quiet", `${size - last} more`, () => {
      const rest = Object.assign(make("div", from(last)), { tabIndex: -1 });
      more.replaceWith(rest);
      rest.focus({ preventScroll: true });
    });
    return [
      Array.from({ length: last - first }, (_, index) => item(first + index)),
      last < size ? more : cut && draw(text, cut),
    ];
  };
  const preview = make("span.preview", highlight(source(form, 240).replace(/\s+/g, " ")));
  const summary = [
    make("span.key", label),
    preview,
    make("span.size", count(size, isMap ? "key" : "item"), cut && " and more"),
  ];
  return fold("details.branch", summary, () => from(0));
}

/** Draws one printed value, or a key and its value. */
export function value(text) {
  const forms = read(text);
  const isFoldable = forms.length > 0 && forms.length <= 2 && forms.at(-1).end >= text.trimEnd().length;
  return make("div.value", isFoldable ? draw(text, forms.at(-1), forms.at(-2)) : make("div.leaf", highlight(text)));
}
