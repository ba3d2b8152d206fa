// A person looks into what an assistant did in an attached JVM, then leaves that and stops a managed one.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { assistant, cli, controls, inChromium, PIXEL, startRepl } from "./support.mjs";

const screenshots = process.argv[3];

await inChromium(async (open) => {
  const page = await open(cli("ui", "--print"));
  const { see, row, unfold, press, agreeOn } = controls(page);
  const ann = await assistant("ann");
  const evaluate = (code) => ann("clojure_eval", { code, timeout_ms: 100000 });
  const tap = (text) => page.locator(".entry", { has: page.locator(".verb", { hasText: "tap" }), hasText: text });
  const shoot = async (name) => {
    for (const colorScheme of screenshots ? ["light", "dark"] : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `${screenshots}/${name}-${colorScheme}.png` });
    }
  };
  const hasPixel = async (body) => {
    await body.locator("img").waitFor();
    assert.equal(await body.locator("img").evaluate((image) => image.decode().then(() => image.naturalWidth)), 1);
  };

  // Images appear, as values and as taps.
  await evaluate(`(require 'shop) (def dot (.decode (java.util.Base64/getDecoder) "${PIXEL}")) (def forced (atom 0))`);
  await evaluate("(identity dot)");
  await hasPixel(await unfold("(identity dot)"));
  await evaluate(`(tap> dot)
    (tap> {:note "<b>paid</b>" :ids (vec (range 1000 1400)) :later (map (fn [_] (swap! forced inc)) [1])})`);
  await tap("#image").locator("summary").press("Enter");
  await hasPixel(tap("#image"));

  // A tap folds open. Looking computes nothing of it, and takes it from nobody.
  await tap(":note").locator("summary").press("Enter");
  await see("400 items", tap(":note"));
  await see('"<b>paid</b>"', tap(":note").locator(".leaf"));
  await shoot("taps");
  assert.match(await evaluate("@forced"), /=> 0$/m);
  assert.match(await ann("repl_output", {}), /Taps in REPL.*2\. \{:note/s);
  assert.equal(await tap("").count(), 2);

  // The assistant gets a shape, and the person the value.
  assert.match(await evaluate("(vec (for [n (range 900)] {:order n}))"), /Too large to print/);
  const orders = await unfold("(range 900)");
  await see("900 items", orders);
  await shoot("values");
  await press("800 more", orders);
  await see("{:order 199}", orders);
  assert.match(await evaluate("(count *1)"), /=> 900$/m);
  assert.match(await evaluate("(map (fn [n] (swap! forced inc) n) (iterate inc 0))"), /Too large to print/);
  const computed = await evaluate("@forced");
  const endless = await unfold("(iterate inc 0)");
  await see("items and more", endless);
  await see("The shape that the assistant got", endless);
  assert.equal(await evaluate("@forced"), computed);

  await ann("clojure_trace", { code: "(shop/checkout)", profile: true, timeout_ms: 100000 });
  const profile = await unfold("(shop/checkout)");
  const frame = (name) => profile.getByRole("button", { name, exact: true });
  const width = async (name) => (await frame(name).boundingBox()).width;
  await frame("shop/save-order").waitFor();
  assert.ok((await width("shop/save-order")) < (await width("all")));
  await ann("clojure_trace", { code: "(shop/total [{:each 2 :amount 3} {:each 4 :amount 1}])", timeout_ms: 100000 });
  await see("(shop/price {:each 4, :amount 1}) ⇒ 4", (await unfold("3 calls")).locator(".call"));
  await shoot("profile");
  await press("shop/save-order", profile);
  assert.equal(await width("shop/save-order"), await width("all"));
  await see(/shop\/save-order · .*src\/shop\.clj:5/, profile.locator("figcaption"));
  await press("all", profile);
  await frame("shop/fetch-rates").waitFor();

  await ann("clojure_test", { target: "all" });
  const failed = await unfold("FAILED");
  await see('as (* "<i>5</i>" 1)', failed.locator(".thrown"));
  await see("(shop/price {:each 2, :amount 3}) ⇒ 6", failed.locator(".call"));
  await shoot("tests");
  assert.equal(await page.locator("#entries :is(b, i)").count(), 0);

  // Detach leaves the server as it is, and Stop ends the process.
  const attached = page.locator(".repl", { hasText: "attached" });
  await agreeOn(attached, "Detach", "The server keeps running");
  await attached.waitFor({ state: "detached" });
  await row("(range 900)").waitFor();
  assert.match(cli("eval", "--port", readFileSync(".nrepl-port", "utf8").trim(), "(count dot)"), /=> 70$/m);
  await startRepl(ann);
  const { pid } = JSON.parse(cli("status", "--json")).repls.find(({ name }) => name === "default");
  const managed = page.locator(".repl", { hasText: "managed" });
  await agreeOn(managed, "Stop", "will be lost: every var");
  await see("Stopped", page.locator("#messages"));
  await managed.waitFor({ state: "detached" });
  assert.throws(() => process.kill(pid, 0), { code: "ESRCH" });
});
