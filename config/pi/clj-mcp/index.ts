// Connects pi to clj-mcp. REPLs belong to the daemon, so they outlive sessions, forks and pi itself.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import addedTools from "./added-tools.json" with { type: "json" };
import installed from "./program.json" with { type: "json" };
import { renderersFor } from "./render.ts";
import { afterResult, footer, type Target } from "./status.ts";

const SERVER = "pi_clojure";
const TOOL_PREFIX = `mcp__${SERVER}__`;
const FOOTER_KEY = "clj-mcp";
/** Progress restarts this clock, so it does not bound an evaluation. */
const TIMEOUT_SECONDS = 120;
const LOOPBACK = ["127.0.0.1", "localhost", "::1"];

interface Flag {
  name: string;
  variable: string;
  description: string;
  /** The shim's option for a value. Throws if the value is unfit. */
  option(value: string): [string, string];
}

const FLAGS: Flag[] = [
  {
    name: "clojure-command",
    variable: "PI_CLOJURE_COMMAND",
    description: "The Clojure CLI's executable (default: clojure)",
    option: (value: string): [string, string] => [":clojure-command", ednString(value)],
  },
  {
    name: "clojure-host",
    variable: "PI_CLOJURE_HOST",
    description: `The nREPL's host: ${LOOPBACK.join(", ")}`,
    option(value: string): [string, string] {
      if (!LOOPBACK.includes(value)) throw new Error(`the host must be one of ${LOOPBACK.join(", ")}, not ${value}`);
      return [":host", ednString(value)];
    },
  },
  {
    name: "clojure-port",
    variable: "PI_CLOJURE_PORT",
    description: "The nREPL's port (default: the project's REPL or its .nrepl-port)",
    option(value: string): [string, string] {
      const port = /^\d+$/.test(value) ? Number(value) : 0;
      if (port < 1 || port > 65535) throw new Error(`the port must be from 1 to 65535, not ${value}`);
      return [":port", String(port)];
    },
  },
];

const HELP = `Ask for what you want in words: start or attach to a REPL, evaluate, reload, run the tests.
REPLs keep running when pi exits, and moving through the conversation does not rewind them.

- \`/skill:repl-driven-development\` teaches the workflow.
- \`/mcp\` shows the connection to \`${SERVER}\`.
- In a shell, \`clj-mcp repl list\` shows the REPLs and \`clj-mcp doctor\` finds faults.`;

export default function clojure(pi: ExtensionAPI): void {
  let project: string | undefined;
  let target: Target | undefined;
  /** Why the server is not registered. */
  let fault: string | undefined;

  for (const { name, description } of FLAGS) pi.registerFlag(name, { type: "string", description });

  pi.on("session_start", (_event, ctx): void => {
    try {
      if (!ctx.isProjectTrusted()) throw new Error("this project is not trusted. Run /trust, then restart pi");
      if (project !== ctx.cwd) register(pi, ctx.cwd);
      [project, fault] = [ctx.cwd, undefined];
    } catch (error) {
      if (project !== undefined) pi.unregisterMcpServer(SERVER);
      project = undefined;
      fault = `The Clojure tools are off: ${error instanceof Error ? error.message : error}.`;
      if (ctx.hasUI) ctx.ui.notify(fault, "warning");
      else console.error(fault);
    }
    target = undefined;
    show(ctx, fault ? undefined : footer(target));
  });

  pi.on("tool_result", (event, ctx): void => {
    const tool = ourTool(event.toolName);
    if (tool === undefined) return;
    target = afterResult(target, tool, event.content, event.isError);
    show(ctx, footer(target));
  });

  pi.on("session_tree", (_event, ctx): void => {
    if (ctx.hasUI && target?.ready) ctx.ui.notify("The REPL was not rewound with the conversation.", "info");
  });

  pi.on("session_shutdown", (_event, ctx): void => show(ctx, undefined));

  pi.registerCommand("clj", {
    description: "Show help for the Clojure tools, and the REPL as last checked",
    async handler(): Promise<void> {
      pi.sendMessage({ customType: "clj-mcp", content: `${fault ?? footer(target)}\n\n${HELP}`, display: true });
    },
  });

  pi.registerToolRenderer((name, next) => renderersFor(ourTool(name)) ?? next());
}

function register(pi: ExtensionAPI, project: string): void {
  const options = FLAGS.flatMap((flag): string[] => {
    const value = pi.getFlag(flag.name) || process.env[flag.variable];
    return typeof value === "string" && value !== "" ? flag.option(value) : [];
  });
  const profile = [":config-profile", ":repl", ":add-tools", `[:${addedTools.join(" :")}]`];
  pi.registerMcpServer(SERVER, {
    command: installed.program,
    args: ["stdio", ":project-dir", ednString(project), ...profile, ...options],
    cwd: project,
    exposure: "direct",
    timeout: TIMEOUT_SECONDS,
    description: "Evaluate, reload and test Clojure in this project's REPL. See the repl-driven-development skill.",
  });
}

function ourTool(name: string): string | undefined {
  return name.startsWith(TOOL_PREFIX) ? name.slice(TOOL_PREFIX.length) : undefined;
}

function show(ctx: ExtensionContext, text: string | undefined): void {
  if (ctx.hasUI) ctx.ui.setStatus(FOOTER_KEY, text);
}

/** EDN reads every escape that JSON writes. */
function ednString(text: string): string {
  return JSON.stringify(text);
}
