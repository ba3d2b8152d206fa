// Keeps the page current. It asks the daemon only while the tab can be seen, and only for the view that is shown.

import { enter, Locked, view } from "./daemon.js";
import { baseName, byId, count, fill, fold, make, reconcile, redraw } from "./dom.js";
import * as feed from "./feed.js";
import * as pool from "./pool.js";
import * as taps from "./taps.js";
import { value } from "./value.js";

const POLL_MILLIS = 500;
/** The scratch pads and the logs are larger, and are asked for less often. */
const PANEL_MILLIS = 1500;

let overview = { daemon: 0, revision: 0, projects: [] };
let [chosen, tab] = [null, "activity"];
let panel = { dueAt: 0 };
let wake = () => {};

const inScope = () => overview.projects.filter(({ path }) => !chosen || path === chosen);

function choose(path) {
  chosen = path;
  panel = { dueAt: 0 };
  draw();
}

function drawTrust() {
  const waiting = inScope().filter(({ trust }) => trust);
  const notice = ({ path, trust }) =>
    fold(
      "details.notice",
      `The config of ${baseName(path)} waits for your trust: ${count(trust.settings.length, "setting")}`,
      () => [
        trust.settings.map(({ file, statement }) => [make("p.note", file), make("pre.block", statement)]),
        make("p", "None of this is in force. To approve it, run ", make("code", trust.command)),
      ],
    );
  redraw(
    byId("trust"),
    waiting.map(({ trust }) => trust),
    () => waiting.map(notice),
  );
}

function createPad({ path }) {
  const [list, rest] = [make("div.block"), make("p.note")];
  const card = make("article.panel", make("h2", baseName(path)), list, rest);
  card.update = ({ entries, left_out }) => {
    reconcile(
      list,
      entries,
      (text) => text,
      (text) => Object.assign(value(text), { update() {} }),
    );
    fill(rest, left_out > 0 && `Not shown: ${left_out} more.`);
  };
  return card;
}

async function drawPads() {
  const pads = await Promise.all(
    inScope().map(async ({ path }) => ({ path, ...(await view("pad", { project: path })) })),
  );
  const used = pads.filter(({ entries }) => entries.length > 0);
  reconcile(byId("pads"), used, ({ path }) => path, createPad);
  byId("no-pad").hidden = used.length > 0;
}

function createLog({ title }) {
  const log = Object.assign(make("pre.block.log"), { tabIndex: 0 });
  const card = make("article.panel", make("h2", title), log);
  card.update = ({ text }) => {
    const isAtEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 4;
    redraw(log, text, () => text || "It has printed nothing.");
    if (isAtEnd) log.scrollTop = log.scrollHeight;
  };
  return card;
}

async function drawLogs() {
  const ask = async (path, { id, name }) => ({
    id,
    title: `${baseName(path)} · ${name}`,
    ...(await view("log", { repl: id })),
  });
  const asked = inScope().flatMap(({ path, repls }) =>
    repls.filter((repl) => repl.is_managed).map((repl) => ask(path, repl)),
  );
  const logs = await Promise.all(asked);
  reconcile(byId("log-list"), logs, ({ id }) => id, createLog);
  byId("no-log").hidden = logs.length > 0;
}

async function drawPanel() {
  const own = panel;
  if (tab === "activity" || performance.now() < own.dueAt) return;
  own.dueAt = Number.POSITIVE_INFINITY;
  // A failure here is the overview's to report, and the next round asks again.
  await (tab === "pad" ? drawPads() : drawLogs()).catch(() => {});
  own.dueAt = performance.now() + PANEL_MILLIS;
}

function draw() {
  if (!overview.projects.some(({ path }) => path === chosen)) chosen = null;
  for (const element of byId("tabs").children) {
    element.ariaPressed = element.dataset.tab === tab;
    byId(element.dataset.tab).hidden = element.dataset.tab !== tab;
  }
  redraw(byId("version"), overview.version, () => overview.version);
  pool.draw(overview, chosen, choose);
  drawTrust();
  feed.draw({ project: chosen, showsProject: inScope().length > 1 });
  drawPanel();
}

/** `state` is "live", "offline" or "locked". */
function showConnection(state) {
  byId("locked").hidden = state !== "locked";
  byId("app").hidden = state === "locked";
  byId("offline").hidden = state !== "offline";
  byId("connection").className = `state ${state === "live" ? "good" : "bad"}`;
  redraw(byId("connection"), state, () => state);
}

async function poll() {
  try {
    await enter();
    overview = await view("overview", { daemon: overview.daemon, after: overview.revision });
  } catch (error) {
    const state = error instanceof Locked ? "locked" : "offline";
    showConnection(state);
    return state;
  }
  feed.add(overview.daemon, overview.entries);
  // The next round draws them.
  if (tab === "activity") taps.poll(overview.projects, (tapped) => feed.add(overview.daemon, tapped));
  showConnection("live");
  draw();
  return "live";
}

byId("tabs").onclick = (event) => {
  tab = event.target.dataset.tab ?? tab;
  choose(chosen);
};
addEventListener("hashchange", () => wake());
document.addEventListener("visibilitychange", () => wake());

for (;;) {
  const state = await poll().catch(reportError);
  await new Promise((resolve) => {
    wake = resolve;
    if (location.hash || (state !== "locked" && !document.hidden)) setTimeout(resolve, POLL_MILLIS);
  });
}
