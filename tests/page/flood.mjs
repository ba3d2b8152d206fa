// An assistant evaluates as fast as it can while the page is open.
import assert from "node:assert/strict";
import { assistant, cli, inChromium, startRepl } from "./support.mjs";

const total = Number(process.argv[3]);

await inChromium(async (open) => {
  const ann = await assistant("ann");
  await startRepl(ann);
  await ann("clojure_eval", { code: ":first" });
  const page = await open(cli("ui", "--print"));
  await page.locator(".entry > summary", { hasText: ":first" }).click();
  let sent = 0;
  const send = async () => {
    while (sent < total) {
      const number = ++sent;
      assert.match(await ann("clojure_eval", { code: `${number}` }), new RegExp(`=> ${number}$`, "m"));
    }
  };
  await Promise.all(Array.from({ length: 8 }, send));
  await page.getByText(`⇒ ${total}`, { exact: true }).waitFor();

  // The row that was being read has stayed, among a bounded number of others.
  assert.match(await page.locator(".entry[open]").textContent(), /:first/);
  assert.equal(await page.locator(".entry").count(), 101);
  const devTools = await page.context().newCDPSession(page);
  await devTools.send("Performance.enable", { timeDomain: "threadTicks" });
  const metric = async (name) =>
    (await devTools.send("Performance.getMetrics")).metrics.find((it) => it.name === name).value;
  const before = await metric("TaskDuration");
  await page.getByLabel("Search").fill(`=> ${total - 300}`);
  await page.getByText(`⇒ ${total - 300}`, { exact: true }).waitFor();
  const millis = Math.round(((await metric("TaskDuration")) - before) * 1000);
  await devTools.send("HeapProfiler.collectGarbage");
  const heap = (await metric("JSHeapUsedSize")) / 2 ** 20;
  console.log(`After ${total} evaluations: a search took ${millis} ms of CPU, and the heap is ${heap.toFixed(1)} MiB.`);
  assert.ok(millis < 1000 && heap < 40);

  // A new tab is sent only the latest entries.
  const answered = page.waitForResponse(
    async (response) => (await response.json().catch(() => ({}))).entries?.length > 0,
  );
  await page.reload();
  assert.equal((await (await answered).json()).entries.length, 1000);
});
