import assert from "node:assert";
import test from "node:test";
import { setTimeout } from "node:timers/promises";
import { AppsV1Api, KubeConfig } from "@kubernetes/client-node";

test("web becomes available", { timeout: 30_000 }, async () => {
  const config = new KubeConfig();
  config.loadFromDefault();
  const read = () => config.makeApiClient(AppsV1Api).readNamespacedDeployment({ name: "web", namespace: "default" });
  while ((await read()).status.availableReplicas !== 3) await setTimeout(20);
  assert.equal((await read()).status.readyReplicas, 3);
});
