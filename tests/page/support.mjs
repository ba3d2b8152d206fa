// What the page's tests share: Chromium, the command line, and assistants.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { chromium } from "playwright-core";

const PATIENCE = 120000;
export const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const command = process.argv[2];

export const cli = (...words) => execFileSync(command, words, { encoding: "utf8" }).trim();

export function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

/** Gives a function that calls a tool, and gives the reply's text. */
export async function assistant(name, cwd) {
  const client = new Client({ name, version: "1" });
  await client.connect(new StdioClientTransport({ command, args: ["stdio"], env: process.env, cwd }));
  return async (tool, given) =>
    (await client.callTool({ name: tool, arguments: given }, undefined, { timeout: PATIENCE })).content[0].text;
}

/** On a busy machine a start can outlast one call. */
export async function startRepl(call) {
  const deadline = Date.now() + PATIENCE;
  for (;;) {
    const status = await call("clojure_repl", { action: "start" });
    if (JSON.parse(status).ready) return;
    console.error(status);
    assert.ok(Date.now() < deadline);
  }
}

/** Gives the ways in which a person at the keyboard uses a tab. */
export function controls(page) {
  const see = (text, within = page) => within.getByText(text).filter({ visible: true }).first().waitFor();
  const row = (text) => page.locator(".entry", { has: page.locator(":scope > summary", { hasText: text }) }).first();
  const unfold = async (text) => {
    await row(text).locator(":scope > summary").press("Enter");
    return row(text).locator(".body");
  };
  const press = (name, within = page) => within.getByRole("button", { name, exact: true }).press("Enter");
  const dialog = page.getByRole("dialog");
  const agreeOn = async (card, verb, warning) => {
    await press(verb, card);
    await see(warning, dialog);
    await press(verb, dialog);
  };
  return { see, row, unfold, press, dialog, agreeOn };
}

/** Runs `test` with a function that opens a tab. No tab may throw, break its policy, or reach another address. */
export async function inChromium(test) {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const faults = [];
  try {
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
    context.setDefaultTimeout(PATIENCE);
    await test(async (link) => {
      const page = await context.newPage();
      const { origin } = new URL(link);
      page.on("pageerror", (error) => faults.push(error.stack));
      page.on("console", (line) => /Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
      page.on("request", (sent) => sent.url().startsWith(`${origin}/`) || faults.push(sent.url()));
      await page.goto(link);
      return page;
    });
    assert.deepEqual(await context.cookies(), []);
  } finally {
    await browser.close();
    if (faults.length > 0) console.error(faults);
  }
  // The assistants' connections would keep Node running.
  process.stdout.write("", () => process.exit(faults.length > 0 ? 1 : 0));
}
