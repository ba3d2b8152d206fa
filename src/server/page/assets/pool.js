// The projects and their REPLs, with the buttons that act on those.

import { act } from "./daemon.js";
import { baseName, button, byId, confirm, duration, make, person, reconcile, redraw } from "./dom.js";
import { highlight } from "./value.js";

const size = (bytes) =>
  bytes < 2 ** 30 ? `${Math.round(bytes / 2 ** 20)} MiB` : `${(bytes / 2 ** 30).toFixed(1)} GiB`;

const drawRunning = ({ who, code }) => make("div.running-code", person(who), make("code", highlight(code)));

function losses(repl) {
  if (repl.has_ended) return make("p", `It ${repl.state}, so its state is gone already. Its log will be deleted.`);
  const age = repl.started_at ? ` in ${duration(Date.now() - repl.started_at)}` : "";
  const users = repl.users.map(({ name }) => name).join(", ");
  return [
    make("p", `All that it has built up${age} will be lost: every var, any server that runs in it, and its log.`),
    users && make("p", `These sessions lose their namespace and their last results: ${users}.`),
    repl.running.length > 0 && [make("p", "This code will be cut off:"), repl.running.map(drawRunning)],
  ];
}

/** Gives what each button does to this REPL: its verb, and what the person must know first. */
function questions(repl, hasEnvironment) {
  const interrupting = repl.running.length
    ? [make("p", "This code will be stopped where it is, and its result lost:"), repl.running.map(drawRunning)]
    : make("p", "Nothing is known to run. Code that was sent before the daemon restarted would be stopped.");
  const source = hasEnvironment ? "the terminal that opened this page" : "your login shell";
  const leaving =
    "The server keeps running, with its vars. Our sessions in it are closed, with any code that they run.";
  return {
    interrupt: ["Interrupt", interrupting, make("p", "The REPL keeps its vars.")],
    restart: ["Restart", losses(repl), make("p", `The new process gets the environment of ${source}.`)],
    stop: repl.is_managed ? [repl.has_ended ? "Remove" : "Stop", losses(repl)] : ["Detach", make("p", leaving)],
  };
}

function drawFacts(repl) {
  const isBusy = repl.state === "ready" && repl.running.length > 0;
  const tone = isBusy ? "busy" : repl.state === "ready" ? "good" : repl.has_ended ? "bad" : "waiting";
  const state = isBusy ? "busy" : repl.has_ended ? "ended" : repl.state;
  const user = ({ name, is_connected }) =>
    make(is_connected ? "span" : "span.idle", person(name), !is_connected && " idle");
  return [
    make("div.title", make("h3", repl.name), make(`span.state.${tone}`, state)),
    make("p.facts", [repl.dialect, repl.is_managed ? "managed" : "attached", repl.address].filter(Boolean).join(" · ")),
    repl.has_ended && make("p.facts.bad", `It ${repl.state}.`),
    repl.users.length > 0 && make("div.users", repl.users.map(user)),
    repl.running.map(drawRunning),
  ];
}

function createRepl() {
  const [facts, usage] = [make("div"), make("p.usage")];
  let [current, isActing] = [null, false];
  const press = async (action) => {
    if (isActing) return;
    const { repl, project, hasEnvironment } = current;
    const [verb, ...text] = questions(repl, hasEnvironment)[action];
    if (!(await confirm(`${verb} REPL ${repl.name} of ${baseName(project)}?`, verb, text))) return;
    isActing = true;
    await act(action, { repl: repl.id, evaluations: repl.running.map(({ id }) => id) });
    isActing = false;
  };
  const buttons = ["interrupt", "restart", "stop"].map((name) => [name, button("button", "", () => press(name))]);
  const card = make(
    "article.repl",
    facts,
    usage,
    make(
      "div.actions",
      buttons.map(([, element]) => element),
    ),
  );
  card.update = (item) => {
    current = item;
    const { repl } = item;
    redraw(facts, { ...repl, memory: 0, started_at: 0 }, () => drawFacts(repl));
    const figures = repl.memory ? [size(repl.memory), duration(Date.now() - repl.started_at)] : null;
    redraw(usage, figures, () => figures && [make("b", figures[0]), " resident · up ", make("b", figures[1])]);
    const applies = { interrupt: repl.state === "ready", restart: repl.is_managed, stop: true };
    const asked = questions(repl);
    for (const [name, element] of buttons) {
      redraw(element, asked[name][0], () => asked[name][0]);
      element.hidden = !applies[name];
    }
  };
  return card;
}

function createProject({ path }, choose) {
  const name = button("button.project-name", [baseName(path), make("small", path)], () => choose(path));
  const [repls, note] = [make("div"), make("div.users")];
  const section = make("section.project", name, repls, note);
  section.update = (project) => {
    name.ariaPressed = project.isChosen;
    const items = project.repls.map((repl) => ({ repl, project: path, hasEnvironment: project.hasEnvironment }));
    reconcile(repls, items, ({ repl }) => repl.id, createRepl);
    const clients = items.length === 0 && project.clients;
    redraw(note, clients, () => clients && [make("span.note", "No REPL"), clients.map(person)]);
  };
  return section;
}

export function draw(overview, chosen, choose) {
  const projects = overview.projects
    .map((project) => ({ ...project, isChosen: project.path === chosen, hasEnvironment: overview.has_environment }))
    .sort((left, right) => (right.repls.length > 0) - (left.repls.length > 0));
  Object.assign(byId("all-projects"), { ariaPressed: !chosen, onclick: () => choose(null) });
  reconcile(
    byId("projects"),
    projects,
    ({ path }) => path,
    (project) => createProject(project, choose),
  );
}
