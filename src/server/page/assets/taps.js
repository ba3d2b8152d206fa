// Asks each JVM for the values that `tap>` was given, and makes entries of the feed of them.

import { view } from "./daemon.js";

const POLL_MILLIS = 1500;
/** Each question that a stalled JVM leaves open takes up a session there. */
const RETRY_MILLIS = 60000;

/** For each REPL's id, this has the last tap that is known, and when to ask again. */
let cursors = new Map();

async function ask(project, repl, cursor, add) {
  cursor.dueAt = Number.POSITIVE_INFINITY;
  const asked = performance.now();
  const answer = await view("taps", { repl: repl.id, life: cursor.life, after: cursor.after }).catch(() => null);
  const hasStalled = !answer && performance.now() - asked > POLL_MILLIS;
  cursor.dueAt = performance.now() + (hasStalled ? RETRY_MILLIS : POLL_MILLIS);
  if (!answer?.taps.length) return;
  const { life, taps } = answer;
  Object.assign(cursor, { life, after: taps.at(-1).number });
  const entry = ({ number, at, text }) => ({
    key: `${life}:${number}`,
    id: number,
    tap: { repl: repl.id, life, number },
    tool: "tap>",
    who: `REPL ${repl.name}`,
    project,
    started_at: at,
    outcome: "succeeded",
    arguments: [],
    reply: text,
  });
  add(taps.map(entry));
}

export function poll(projects, add) {
  const earlier = cursors;
  cursors = new Map();
  for (const { path, repls } of projects) {
    for (const repl of repls.filter(({ has_taps }) => has_taps)) {
      const cursor = earlier.get(repl.id) ?? { life: null, after: 0, dueAt: 0 };
      cursors.set(repl.id, cursor);
      if (performance.now() >= cursor.dueAt) ask(path, repl, cursor, add);
    }
  }
}
