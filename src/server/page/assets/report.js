// Draws the text of a test run or a trace, with its verdicts and its calls picked out.

import { make } from "./dom.js";
import { highlight } from "./value.js";

const CALL = /^( *)(\(.*?\)|\(.*?…) (=> .*?|threw \S+|did not return)( ; on thread .*)?$/;
const THROW = /^( *)(.*) (at \S+:\d+) threw(?:, as (.*))?$/;
const VALUE = /^( *(?:expected:|actual:|=>) )(.*)$/;

/** A line that wraps keeps its indentation. */
function indented(shape, spaces, ...content) {
  const line = make(shape, content);
  line.style.marginLeft = `${spaces.length}ch`;
  return line;
}

function drawLine(line) {
  const [, depth, call, outcome, thread] = line.match(CALL) ?? [];
  if (call) {
    const result = outcome.startsWith("=> ") && [make("span.note", "⇒ "), highlight(outcome.slice(3))];
    const ending = result || make(outcome.startsWith("threw") ? "span.bad" : "span.waiting", outcome);
    return indented("div.call", depth, highlight(call), " ", ending, thread && make("span.note", thread));
  }
  const [, spaces, source, place, applied] = line.match(THROW) ?? [];
  if (source) {
    const given = applied && [", as ", highlight(applied)];
    return indented("div.thrown", spaces, highlight(source), make("span.note", ` ${place} `), "threw", given);
  }
  const [, label, value] = line.match(VALUE) ?? [];
  if (label) return make("div", label, highlight(value));
  if (/^(FAIL|ERROR)/.test(line)) return make("div", make("strong.bad", line));
  return make(/^ +flaky: /.test(line) ? "div.waiting" : "div", line || " ");
}

export const report = (text) => make("pre.block", text.split("\n").map(drawLine));
