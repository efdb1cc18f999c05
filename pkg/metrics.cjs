"use strict";
var __defProp = Object.defineProperty;
var __getOwnPropDesc = Object.getOwnPropertyDescriptor;
var __getOwnPropNames = Object.getOwnPropertyNames;
var __hasOwnProp = Object.prototype.hasOwnProperty;
var __export = (target, all) => {
  for (var name in all)
    __defProp(target, name, { get: all[name], enumerable: !0 });
}, __copyProps = (to, from, except, desc) => {
  if (from && typeof from == "object" || typeof from == "function")
    for (let key of __getOwnPropNames(from))
      !__hasOwnProp.call(to, key) && key !== except && __defProp(to, key, { get: () => from[key], enumerable: !(desc = __getOwnPropDesc(from, key)) || desc.enumerable });
  return to;
};
var __toCommonJS = (mod) => __copyProps(__defProp({}, "__esModule", { value: !0 }), mod);

// js/api/metrics.ts
var metrics_exports = {};
__export(metrics_exports, {
  openTelemetryMetrics: () => openTelemetryMetrics,
  prometheusMetrics: () => prometheusMetrics
});
module.exports = __toCommonJS(metrics_exports);
function prometheusMetrics(promClient, options = {}) {
  if (typeof promClient?.Counter != "function")
    throw new TypeError("pass the prom-client module, and then any registry as { registry }");
  let { registry = promClient.register, ...rest } = options, settings = (name, help) => ({
    name: `leasehold_${name}`,
    help,
    registers: [registry]
  });
  return createMetrics(rest, {
    counter(name, help, read) {
      let counter = new promClient.Counter({
        ...settings(`${name}_total`, help),
        collect() {
          counter.reset(), counter.inc(read());
        }
      });
    },
    gauge(name, help, read) {
      let collect = () => gauge.set(read()), gauge = new promClient.Gauge({ ...settings(name, help), collect });
    },
    histogram(name, help, buckets) {
      let histogram = new promClient.Histogram({
        ...settings(`${name}_seconds`, help),
        buckets,
        labelNames: options.label ? ["lock"] : []
      });
      return (seconds, labels) => histogram.observe(labels, seconds);
    }
  });
}
function openTelemetryMetrics(meter, options = {}) {
  if (typeof meter?.createHistogram != "function")
    throw new TypeError("pass a meter, such as metrics.getMeter('leasehold')");
  return createMetrics(options, {
    counter: (name, description, read) => meter.createObservableCounter(`leasehold.${name}`, { description }).addCallback((result) => result.observe(read())),
    // The values of several processes add up, which a gauge would not express.
    gauge: (name, description, read) => meter.createObservableUpDownCounter(`leasehold.${name}`, { description }).addCallback((result) => result.observe(read())),
    histogram(name, description, buckets) {
      let histogram = meter.createHistogram(`leasehold.${name}`, {
        description,
        unit: "s",
        advice: { explicitBucketBoundaries: buckets }
      });
      return (seconds, labels) => histogram.record(seconds, labels);
    }
  });
}
var COUNTERS = {
  acquired: "Leases granted",
  handovers: "Leases passed to a local waiter without a round trip",
  released: "Leases given back",
  timeouts: "Calls that ended because someone else had the name",
  renewals: "Renewals confirmed",
  renewalFailures: "Renewals that had to be retried",
  losses: "Leases that ended before they were released",
  commands: "Commands written",
  reconnects: "Times that a server answered again",
  failovers: "Changes of primary",
  replicaShortfalls: "Batches of writes that too few replicas acknowledged"
}, GAUGES = {
  held: "Leases held",
  waiting: "Calls waiting for a lease",
  connections: "Connections open or being dialled",
  subscriptions: "Channels subscribed to",
  poolQueue: "Requests waiting for a pooled connection",
  unwritten: "Requests not yet written"
}, BUCKETS = [1e-3, 5e-3, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 300];
function createMetrics(options, instruments) {
  let { label, buckets = BUCKETS, ...unknown } = options, [unknownKey] = Object.keys(unknown);
  if (unknownKey) throw new TypeError(`unknown option ${JSON.stringify(unknownKey)}`);
  if (label !== void 0 && typeof label != "function")
    throw new TypeError("label must be a function from a lock's name to a string");
  let clients = new ClientAggregator();
  for (let [key, help] of Object.entries(COUNTERS))
    instruments.counter(toSnakeCase(key), help, () => clients.getTotal(key));
  for (let [key, help] of Object.entries(GAUGES))
    instruments.gauge(toSnakeCase(key), help, () => clients.getGauge(key));
  let wait = instruments.histogram("wait", "Time from call to grant", [...buckets]), hold = instruments.histogram("hold", "Time from grant to release or loss", [...buckets]), getLabels = (name) => label ? { lock: label(name) } : {};
  return {
    onEvent(event) {
      event.type === "acquired" ? wait(event.waited / 1e3, getLabels(event.name)) : (event.type === "released" || event.type === "lost") && hold(event.held / 1e3, getLabels(event.name));
    },
    watch: (client) => clients.watch(client)
  };
}
var ClientAggregator = class {
  #lastSeen = /* @__PURE__ */ new Map();
  #totals = /* @__PURE__ */ new Map();
  watch(client) {
    if (typeof client?.stats != "function") throw new TypeError("watch takes a client");
    return this.#lastSeen.has(client) || this.#lastSeen.set(client, {}), () => {
      this.#updateTotals(), this.#lastSeen.delete(client);
    };
  }
  getTotal(counter) {
    return this.#updateTotals(), this.#totals.get(counter) ?? 0;
  }
  getGauge(gauge) {
    return [...this.#lastSeen.keys()].reduce(
      (sum, client) => sum + client.stats().gauges[gauge],
      0
    );
  }
  #updateTotals() {
    for (let [client, seen] of this.#lastSeen) {
      let { counters } = client.stats();
      for (let [key, count] of Object.entries(counters)) {
        let before = seen[key] ?? 0, increase = count < before ? count : count - before;
        this.#totals.set(key, (this.#totals.get(key) ?? 0) + increase);
      }
      this.#lastSeen.set(client, counters);
    }
  }
};
function toSnakeCase(key) {
  return key.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
}
// Annotate the CommonJS export names for ESM import in node:
0 && (module.exports = {
  openTelemetryMetrics,
  prometheusMetrics
});
