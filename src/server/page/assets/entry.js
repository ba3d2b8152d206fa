// One call in the feed: a line, which opens on what was sent and what was answered.

import { act, view } from "./daemon.js";
import { baseName, button, confirm, count, duration, fill, fold, make, person, redraw } from "./dom.js";
import { flameGraph } from "./flame.js";
import { report } from "./report.js";
import { highlight, value } from "./value.js";

/** Each tool has its kind and its verb. Any other goes by its name. */
const TOOLS = new Map([
  ["clojure_eval", ["eval", "eval"]],
  ["clojurescript_eval", ["eval", "cljs"]],
  ["clojure_reload", ["eval", "reload"]],
  ["tap>", ["eval", "tap"]],
  ["clojure_test", ["test", "test"]],
  ["clojure_trace", ["test", "trace"]],
  ["clojure_edit", ["edit", "edit"]],
  ["clojure_edit_replace_sexp", ["edit", "edit"]],
  ["clojure_update_sexp", ["edit", "edit"]],
  ["file_edit", ["edit", "edit"]],
  ["file_write", ["edit", "write"]],
  ["paren_repair", ["edit", "repair"]],
  ["clojure_refactor", ["edit", "refactor"]],
  ["read_file", ["other", "read"]],
  ["scratch_pad", ["other", "pad"]],
  ["repl_output", ["other", "output"]],
  ["runtime_status", ["other", "status"]],
]);
const SUBJECTS = "command action op operation symbol to file_path path form_identifier pattern target test name prompt";
const OUTCOMES = {
  succeeded: ["✓", "Succeeded"],
  failed: ["✕", "Failed"],
  running: ["", "Running"],
  background: ["", "Running in the background"],
  unknown: ["?", "The outcome is unknown"],
};
/** A value is one line, with any that are indented under it. A shape goes on to the note about its size. */
const VALUE = /^=> ((?:(?!^=> ).)*?\n;; Too large to print[^\n]*|[^\n]*(?:\n [^\n]*)*)/ms;
const HELD = /\n;; Too large to print\. \(clj-mcp\.runtime\/held (\d+)\)[^\n]*$/;
const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/m;
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

export const kindOf = (entry) => TOOLS.get(entry.tool)?.[0] ?? (entry.change ? "edit" : "other");
export const isRunning = (entry) => entry.outcome === "running" || entry.outcome === "background";

const oneLine = (text) => text.slice(0, 300).replace(/\s+/g, " ");
const relative = (entry, text) => text.replaceAll(`${entry.project}/`, "");

function subject(entry) {
  if (entry.tap) return highlight(oneLine(entry.reply));
  const given = new Map(entry.arguments);
  if (given.has("code")) return highlight(oneLine(given.get("code")));
  const names = SUBJECTS.split(" ").filter((name) => name !== "operation" || entry.tool === "clojure_refactor");
  return oneLine(relative(entry, names.flatMap((name) => given.get(name) ?? []).join(" ")));
}

function gist(entry) {
  const { reply, outcome } = entry;
  if (entry.tap) return "";
  if (outcome === "unknown" || outcome === "background") return OUTCOMES[outcome][1];
  if (outcome === "succeeded" && kindOf(entry) === "edit" && HUNK.test(reply) && !reply.includes("\n... diff cut")) {
    const lines = reply.slice(reply.search(HUNK)).split("\n");
    const [added, removed] = [..."+-"].map((sign) => lines.filter((line) => line[0] === sign).length);
    const note = !entry.change && " not written";
    if (entry.tool !== "file_write")
      return [make("span.good", `+${added}`), " ", make("span.bad", `−${removed}`), note];
  }
  const printed = outcome === "succeeded" && kindOf(entry) === "eval" && reply.split(VALUE).at(-2);
  if (printed) return ["⇒ ", oneLine(printed.replace(HELD, ""))];
  if (outcome === "succeeded" && kindOf(entry) === "other") return "";
  const lines = reply.split("\n").filter((line) => line && !/^(;;|=> )/.test(line));
  return oneLine(relative(entry, lines.find((line) => /^(Execution|Syntax) error/.test(line)) ?? lines[0] ?? ""));
}

/** Draws text as it is, with its hunks as a numbered diff. */
function withDiffs(text) {
  const blocks = [];
  let [old, fresh, oldLeft, freshLeft] = [0, 0, 0, 0];
  const add = (shape, line) => {
    if (blocks.at(-1)?.shape !== shape) blocks.push({ shape, lines: [] });
    blocks.at(-1).lines.push(line);
  };
  for (const line of text.replace(/^--- original\.txt\n\+\+\+ revised\.txt\n/m, "").split("\n")) {
    const hunk = line.match(HUNK);
    if (hunk) {
      [old, oldLeft, fresh, freshLeft] = hunk.slice(1).map((number) => Number(number ?? 1));
      if (blocks.at(-1)?.shape === "div.diff") add("div.diff", make("div.gap", "⋯"));
    } else if (oldLeft + freshLeft > 0 && /^[-+ ]/.test(line)) {
      const [isOld, isFresh] = [line[0] !== "+", line[0] !== "-"];
      const numbers = [isOld && `${old++}`, isFresh && `${fresh++}`].map((number) => make("span.number", number));
      [oldLeft, freshLeft] = [oldLeft - isOld, freshLeft - isFresh];
      const shape = { "+": "div.added", "-": "div.removed", " ": "div" }[line[0]];
      add("div.diff", make(shape, numbers, make("span", line)));
    } else if (line.startsWith("\\ ") && blocks.at(-1)?.shape === "div.diff") {
      add("div.diff", make("div.gap", line));
    } else {
      add("pre.text", `${line}\n`);
    }
  }
  return blocks.map(({ shape, lines }) => make(shape, lines));
}

const picture = (source) => Object.assign(make("img"), { src: source, alt: "The image in the reply" });

function opened(text) {
  const folded = value(text);
  folded.querySelector("details")?.toggleAttribute("open", true);
  return folded;
}

/** A value that the assistant got only the shape of is fetched from its REPL. */
function drawResult({ daemon, id }, printed) {
  const number = printed.match(HELD)?.[1];
  if (!number) return make("div.result", opened(printed));
  const shape = () => make("pre.text", printed.replace(HELD, ""));
  const place = make("div", shape());
  view("held", { daemon, id, number: Number(number) }).then(
    (held) => fill(place, opened(held.value), fold("details.arguments", "The shape that the assistant got", shape)),
    (error) => place.append(make("p.note", `This is only its shape. ${error.message}`)),
  );
  return make("div.result", place);
}

function drawTap({ tap, reply }) {
  const place = make("div.reply", make("div.result", value(reply)));
  view("tap", tap).then(
    (whole) => fill(place, whole.image ? picture(whole.image) : make("div.result", opened(whole.value))),
    (error) => place.append(make("p.note", error.message)),
  );
  return place;
}

/** `whole` is the last value as the REPL printed it, of which the reply may have had only a part. */
function withValues(entry, whole) {
  const parts = entry.reply.split(VALUE);
  const drawn = parts.map((part, index) => {
    if (index % 2 === 0) return part.trim() && make("pre.text", part.replace(/^\n+/, ""));
    return drawResult(entry, (index === parts.length - 2 && whole) || part);
  });
  return [drawn, parts.length === 1 && whole && drawResult(entry, whole)];
}

function drawArguments(entry) {
  const code = entry.arguments.find(([name]) => name === "code");
  const rest = entry.arguments.filter((argument) => argument !== code);
  const list = () =>
    make(
      "dl",
      rest.map(([name, text]) => [make("dt", name), make("dd", text)]),
    );
  return [
    code && make("pre.block", highlight(code[1])),
    rest.length > 0 && fold("details.arguments", "Arguments", list),
  ];
}

function drawChange(entry, { edited, created, left_out }) {
  return [
    edited.map(({ path, diff }) => [make("pre.text", relative(entry, path)), diff && withDiffs(diff)]),
    left_out > 0 && make("p.note", `${count(left_out, "more file")} changed.`),
    created.map((path) => make("pre.text", `Created ${relative(entry, path)}`)),
  ];
}

function undoButton(entry) {
  const undo = button("button", entry.isUndone ? "Undone" : "Undo…", async () => {
    const text = "Its files go back to what they were, and those that it created are deleted.";
    const limit = "If one has changed since, nothing is done. A REPL keeps what it has loaded until it is reloaded.";
    const agreed = await confirm(`Undo this change by ${entry.who}?`, "Undo", make("p", text), make("p", limit));
    if (agreed && (await act("undo", { change: entry.change }))) {
      entry.isUndone = true;
      fill(undo, "Undone").closest("details").firstChild.focus();
      undo.disabled = true;
    }
  });
  return Object.assign(undo, { disabled: Boolean(entry.isUndone) });
}

function drawReply(entry) {
  const [place, kind, { reply, daemon, id }] = [make("div.reply"), kindOf(entry), entry];
  const note = (text) => place.append(make("p.note", text));
  if (kind === "eval") fill(place, withValues(entry));
  else if (kind === "edit") fill(place, withDiffs(relative(entry, reply)));
  else fill(place, reply && (kind === "test" ? report(reply) : make("pre.block", reply)));
  const isProfile = entry.tool === "clojure_trace" && /^\d+ samples in /m.test(reply);
  if (entry.has_image || isProfile || (kind === "eval" && entry.outcome === "succeeded")) {
    const show = ({ image, flame, value: whole }) => {
      if (kind === "eval" && whole && !reply.includes(whole)) fill(place, withValues(entry, whole));
      if (flame) place.prepend(flameGraph(flame));
      else if (isProfile) note("The flame graph is no longer kept.");
      if (image) place.append(picture(image));
      else if (entry.has_image) note("The image is no longer kept.");
    };
    view("entry", { daemon, id }).then(show, () => note("The daemon did not answer, so this is only the reply."));
  }
  if (entry.change && !HUNK.test(reply)) {
    const show = (change) => place.append(make("div.reply", drawChange(entry, change)));
    view("change", { change: entry.change }).then(show, () => note("No diff: the files have changed since."));
  }
  return place;
}

function drawBody(entry) {
  const facts = [
    entry.tool,
    entry.repl && `REPL ${entry.repl}`,
    entry.project,
    entry.outcome !== "succeeded" && OUTCOMES[entry.outcome][1],
  ];
  const footer = make("footer", make("span", facts.filter(Boolean).join(" · ")), entry.change && undoButton(entry));
  const [code, rest] = drawArguments(entry);
  return [code, entry.tap ? drawTap(entry) : drawReply(entry), rest, footer];
}

function drawSummary(entry, showsProject) {
  const [sign, outcome] = OUTCOMES[entry.outcome];
  const started = new Date(entry.started_at);
  const isToday = started.toDateString() === new Date().toDateString();
  const verb = TOOLS.get(entry.tool)?.[1] ?? entry.tool.replace(/^clojure_/, "");
  return [
    Object.assign(make(`span.outcome.${entry.outcome}`, sign), { title: outcome, ariaLabel: outcome, role: "img" }),
    Object.assign(make("time", (isToday ? CLOCK : DAY).format(started)), { title: started.toLocaleString() }),
    make("span.who", person(entry.who)),
    make(`span.verb.${kindOf(entry)}`, verb),
    make("span.line", make("span.subject", subject(entry)), make(`span.gist.${entry.outcome}`, gist(entry))),
    showsProject && make("span.where", baseName(entry.project)),
  ];
}

export function createRow() {
  const [summary, body, took] = [make("summary"), make("div.body"), make("span.took")];
  const row = make("details.entry", summary, body);
  const drawOpen = () => row.open && redraw(body, row.entry.outcome, () => drawBody(row.entry));
  row.ontoggle = drawOpen;
  row.update = ({ entry, showsProject }) => {
    row.entry = entry;
    redraw(summary, [entry.outcome, showsProject, new Date().getDate()], () => [
      drawSummary(entry, showsProject),
      took,
    ]);
    const end = isRunning(entry) ? Date.now() : entry.ended_at;
    const text = end && duration(end - entry.started_at);
    redraw(took, text, () => text);
    drawOpen();
  };
  return row;
}
