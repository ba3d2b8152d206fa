// The feed of calls, with its filters. Both what it keeps and what it draws are bounded.

import { byId, make, reconcile } from "./dom.js";
import { createRow, isRunning, kindOf } from "./entry.js";

const MAX_KEPT = 2000;
const MAX_KEPT_LETTERS = 16e6;
/** A loop that taps must not push the calls out. */
const MAX_KEPT_TAPS = 300;
const ROWS_AT_ONCE = 100;

/** The entry that changed last comes last. */
const entries = new Map();
let [letters, limit, scope] = [0, ROWS_AT_ONCE, {}];
/** While the feed is paused, these are the entries that it shows. */
let frozen = null;

const newestFirst = (left, right) => right.started_at - left.started_at || right.id - left.id;

function forget(key) {
  letters -= entries.get(key)?.text.length ?? 0;
  entries.delete(key);
}

export function add(daemon, changed) {
  for (const entry of changed) {
    const key = entry.key ?? `${daemon}:${entry.id}`;
    const text = [entry.who, entry.tool, entry.arguments.flat(), entry.reply].join("\n").toLowerCase();
    forget(key);
    entries.set(key, { ...entry, daemon, key, text });
    letters += text.length;
  }
  const taps = [...entries.values()].filter((entry) => entry.tap);
  for (const { key } of taps.slice(0, -MAX_KEPT_TAPS)) forget(key);
  for (const [key, entry] of entries) {
    if (entry.daemon !== daemon && isRunning(entry)) entry.outcome = "unknown";
    if ((entries.size > MAX_KEPT || letters > MAX_KEPT_LETTERS) && !isRunning(entry)) forget(key);
  }
}

function drawNames(all) {
  const select = byId("who");
  const names = new Set(["", select.value, ...all.map((entry) => entry.who)]);
  const option = (name) => Object.assign(make("option", name || "Everyone"), { value: name, update() {} });
  reconcile(select, [...names].sort(), (name) => name, option);
}

/** `project` is the chosen one's path, if one is chosen. */
export function draw({ project, showsProject } = scope) {
  scope = { project, showsProject };
  const list = byId("entries");
  const kind = byId("kinds").querySelector(":checked").value;
  const [who, words, onlyFailed] = [byId("who").value, byId("search").value.toLowerCase(), byId("failed").checked];
  const isInProject = (entry) => !project || entry.project === project;
  const matches = (entry) =>
    isInProject(entry) &&
    (!kind || kindOf(entry) === kind) &&
    (!who || entry.who === who) &&
    (!onlyFailed || entry.outcome === "failed") &&
    entry.text.includes(words);
  const latest = (entry) => entries.get(entry.key) ?? entry;
  const all = (frozen?.map(latest) ?? [...entries.values()]).filter(isInProject);
  const matching = all.filter(matches).sort(newestFirst);
  // A row that is being read stays, however many come after it.
  const held = [...list.querySelectorAll(":scope > [open], :scope > :focus-within")].map((row) => latest(row.entry));
  const shown = [...new Set([...matching.slice(0, limit), ...held.filter(matches)])].sort(newestFirst);
  reconcile(
    list,
    shown.map((entry) => ({ entry, showsProject })),
    ({ entry }) => entry.key,
    createRow,
  );
  drawNames(all);
  byId("older").hidden = matching.length <= limit;
  byId("no-activity").hidden = all.length > 0;
  byId("no-match").hidden = all.length === 0 || shown.length > 0;
}

byId("filters").oninput = (event) => {
  if (event.target.id === "paused") frozen = event.target.checked ? [...entries.values()] : null;
  else limit = ROWS_AT_ONCE;
  draw();
};

byId("older").onclick = () => {
  limit += ROWS_AT_ONCE;
  draw();
};

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input[type=search], select") || byId("question").open;
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || byId("activity").hidden) return;
  const row = event.target.closest(".entry");
  const first = byId("entries").firstElementChild;
  const target = {
    "/": byId("search"),
    j: (row ? row.nextElementSibling : first)?.firstChild,
    k: row?.previousElementSibling?.firstChild,
  }[event.key];
  if (!target) return;
  event.preventDefault();
  target.focus();
});
