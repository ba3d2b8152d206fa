// Speaks to the daemon. The key is kept for this tab and this port alone, which a cookie would not be.

import { announce } from "./dom.js";

/** A daemon that is this slow counts as not answering. */
const VIEW_MILLIS = 20000;

/** The daemon does not know this tab's key. */
export class Locked extends Error {}

async function post(path, secret, request, signal) {
  const headers = { authorization: `Bearer ${secret}` };
  const body = JSON.stringify(request);
  const response = await fetch(path, { method: "POST", headers, credentials: "omit", body, signal });
  if (response.status === 401) throw new Locked("This tab needs a new link.");
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

/** Trades the link's ticket for a key, if the address has one. A used ticket leaves the old key in place. */
export async function enter() {
  const ticket = location.hash.slice(1);
  if (!ticket) return;
  try {
    sessionStorage.setItem("key", (await post("/enter", ticket, {})).key);
  } catch (error) {
    if (!(error instanceof Locked)) throw error;
  }
  history.replaceState(null, "", "/");
}

export const view = (name, request) =>
  post("/view", sessionStorage.getItem("key"), { view: name, ...request }, AbortSignal.timeout(VIEW_MILLIS));

/** Tells the person what came of it, and resolves to whether it was done. */
export async function act(action, request) {
  try {
    announce((await post("/act", sessionStorage.getItem("key"), { action, ...request })).message, false);
    return true;
  } catch (error) {
    announce(
      error instanceof TypeError ? "The daemon did not answer, so the outcome is unknown." : error.message,
      true,
    );
    return false;
  }
}
