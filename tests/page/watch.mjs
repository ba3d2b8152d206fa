// A person watches two assistants share one REPL, and uses each button.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { assistant, cli, controls, inChromium, PIXEL, startRepl, write } from "./support.mjs";

const HOSTILE = "<img src=x onerror=alert(1)></pre><script>alert(2)</script>";
const CART = "(ns cart)\n\n(defn total [prices]\n  (reduce + prices))\n";

write("src/cart.clj", CART);
write(
  "test/cart_test.clj",
  "(ns cart-test (:require [cart] [clojure.test :refer [deftest is]]))\n(deftest adds (is (= 7 (cart/total [1 2]))))\n",
);
write("dot.png", Buffer.from(PIXEL, "base64"));

await inChromium(async (open) => {
  const link = cli("ui", "--print");
  const page = await open(link);
  const { see, row, unfold, press, dialog, agreeOn } = controls(page);
  const card = page.locator(".repl", { hasText: "default" });
  const agree = (verb, warning) => agreeOn(card, verb, warning);
  const polled = async () => {
    for (const _ of [1, 2]) await page.waitForResponse(/view/);
  };

  // The empty page says what to do. Its link is spent, and the tab outlasts a reload.
  await see("clj-mcp setup claude");
  assert.equal(new URL(page.url()).hash, "");
  const second = await open(link);
  await see("This tab needs a new link", second);
  await second.close();
  await page.reload();
  await see("Nothing has happened yet");

  const [ann, mallory] = [await assistant("ann"), await assistant("<b>mallory</b>")];
  await startRepl(ann);
  await see(/\d+ MiB/, card);
  await see("ann#", card);

  // A value folds open, a hundred items at a time.
  await ann("clojure_eval", { code: '{:orders (vec (for [n (range 250)] (str "order " n)))}' });
  const orders = await unfold(":orders");
  await orders.locator("summary", { hasText: /:orders.*250 items/ }).waitFor();
  if (!(await orders.locator(".branch[open]").count()))
    await orders.locator(".branch > summary").first().press("Enter");
  await orders
    .locator("summary", { hasText: /:orders.*250 items/ })
    .last()
    .press("Enter");
  await see('"order 99"', orders);
  await press("150 more", orders);
  await see('"order 199"', orders);

  // Hostile text stays text in code, values, names, the pad, the log and a config.
  await mallory("clojure_eval", { code: `(.println System/out "${HOSTILE}") (str "${HOSTILE}" (char 0x202e))` });
  await mallory("scratch_pad", { op: "set_path", path: ["plan"], value: HOSTILE });
  write(".clojure-mcp/config.edn", `{:start-nrepl-cmd ["echo" "${HOSTILE}"]}`);
  await see(`${HOSTILE}\\u202e`, await unfold("System/out"));
  await see("<b>mallory</b>", card);
  await page.getByText("waits for your trust").press("Enter");
  await see(HOSTILE, page.locator("#trust"));
  await see("clj-mcp trust ");
  for (const [tab, panel] of [
    ["Scratch pad", "#pad"],
    ["Logs", "#logs"],
  ]) {
    await press(tab);
    await see(HOSTILE, page.locator(panel));
  }
  await press("Activity");
  assert.equal(await page.locator("body script, img[src=x], .person b").count(), 0);
  write(".clojure-mcp/config.edn", "{}");
  await page.getByText("waits for your trust").waitFor({ state: "detached" });

  await ann("read_file", { path: "dot.png" });
  await (await unfold("dot.png")).locator("img").waitFor();
  await page.waitForFunction(() => document.querySelector(".reply img").naturalWidth === 1);
  await ann("clojure_test", { target: "all", repl: "default" });
  await see(/FAIL.*adds/, await unfold("FAILED"));

  // An undo never loses later work, and leaves the author's own undo harmless.
  await ann("read_file", { path: "src/cart.clj", collapsed: false });
  await ann("file_edit", { file_path: "src/cart.clj", old_string: "reduce +", new_string: "apply +" });
  const edited = readFileSync("src/cart.clj", "utf8");
  const edit = await unfold("+1");
  await see("(apply + prices)", edit.locator(".added"));
  await ann("clojure_refactor", { operation: "rename", symbol: "cart/total", to: "sum" });
  const rename = await unfold("rename");
  await see("cart/sum", rename.locator(".added"));
  const undo = async (body, outcome) => {
    await press("Undo…", body);
    await press("Undo", dialog);
    await see(outcome, page.locator("#messages"));
  };
  await undo(edit, "later work would be lost");
  await undo(rename, "Undid the rename");
  assert.equal(readFileSync("src/cart.clj", "utf8"), edited);
  await ann("clojure_refactor", { operation: "undo" });
  assert.equal(readFileSync("src/cart.clj", "utf8"), edited);
  await undo(edit, "Undid the edit");
  assert.equal(readFileSync("src/cart.clj", "utf8"), CART);
  await press("Dismiss", page.locator(".message.error"));

  await page.getByLabel("Tests", { exact: true }).check();
  assert.deepEqual(await page.locator(".verb").allTextContents(), ["test"]);
  await page.getByLabel("All", { exact: true }).check();
  await page.keyboard.press("/");
  await page.keyboard.type("ONERROR");
  assert.deepEqual(await page.locator(".verb").allTextContents(), ["pad", "eval"]);
  await page.getByLabel("Search").fill("");

  // Looking marks no result as read.
  await ann("clojure_eval", { code: '(do (Thread/sleep 300) (str "un" "read"))', background: true });
  await see('"unread"', await unfold("Thread/sleep 300"));
  assert.match(await ann("repl_output", {}), /unread/);
  cli("eval", "(* 6 7)");
  await see("⇒ 42");

  const sleeping = ann("clojure_eval", { code: "(Thread/sleep 987654)", timeout_ms: 1000000 });
  await see("987654", card);
  await agree("Interrupt", "987654");
  assert.match(await sleeping, /interrupted/);

  // The page finds the next daemon by itself, and keeps what it showed.
  cli("daemon", "stop");
  await see("The daemon does not answer");
  cli("daemon", "start");
  await ann("clojure_eval", { code: '(def kept "after the restart")' });
  await row("after the restart").waitFor();
  await row("(* 6 7)").waitFor();

  // Looking takes no crash notice from the model.
  const pid = () => JSON.parse(cli("status", "--json")).repls.find(({ name }) => name === "default").pid;
  const before = pid();
  await press("Restart", card);
  await page.keyboard.press("Enter");
  await dialog.waitFor({ state: "hidden" });
  assert.equal(pid(), before);
  await agree("Restart", /lose their namespace.*ann#/);
  await see(/has restarted|is still starting/);
  await see("ready", card);
  assert.match(await ann("clojure_eval", { code: "(resolve 'kept)" }), /state is gone.*=> nil/s);
  process.kill(pid(), "SIGKILL");
  await see("ended", card);
  await polled();
  assert.match(await ann("clojure_eval", { code: "1" }), /state is gone/);
  await agree("Remove", "its state is gone already");
  await card.waitFor({ state: "detached" });
});
