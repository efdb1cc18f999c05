// `leasehold/metrics`. It imports neither library: the caller passes one in, and the interfaces
// here declare only the members that are used, so neither library has to be installed.
import type { Client, LeaseholdEvent, Stats } from '../types.js';

/** Feeds one registry or meter, from any number of clients. */
export interface Metrics {
  /** Fills the histograms. Pass it as a client's `onEvent`, or call it from yours. */
  readonly onEvent: (event: LeaseholdEvent) => void;
  /** Adds a client to the counters and gauges, until the function that it returns is called. */
  watch(client: Pick<Client, 'stats'>): () => void;
}

/** Settings for either library. */
export interface MetricsOptions {
  /** Gives the histograms a `lock` label. Map names to a few values: client makes new series. */
  label?: (name: string) => string;
  /** The histograms' upper bounds, in seconds. */
  buckets?: readonly number[];
}

interface PromSettings<Registry> {
  name: string;
  help: string;
  registers: Registry[];
  collect?(): void;
}

/** The `prom-client` module. */
export interface PromClient<Registry> {
  register: Registry;
  Counter: new (settings: PromSettings<Registry>) => { reset(): void; inc(by: number): void };
  Gauge: new (settings: PromSettings<Registry>) => { set(value: number): void };
  Histogram: new (
    settings: PromSettings<Registry> & { buckets: number[]; labelNames: string[] },
  ) => { observe(labels: Record<string, string>, value: number): void };
}

interface Observable {
  addCallback(callback: (result: { observe(value: number): void }) => void): void;
}

/** A `Meter` of `@opentelemetry/api`. */
export interface Meter {
  createObservableCounter(name: string, options: { description: string }): Observable;
  createObservableUpDownCounter(name: string, options: { description: string }): Observable;
  createHistogram(
    name: string,
    options: { description: string; unit: string; advice: { explicitBucketBoundaries: number[] } },
  ): { record(value: number, attributes: Record<string, string>): void };
}

/** Registers the metrics with prom-client: in `registry`, or else in its default one. */
export function prometheusMetrics<Registry>(
  promClient: PromClient<Registry>,
  options: MetricsOptions & { registry?: Registry } = {},
): Metrics {
  if (typeof promClient?.Counter !== 'function') {
    throw new TypeError('pass the prom-client module, and then any registry as { registry }');
  }
  const { registry = promClient.register, ...rest } = options;
  const settings = (name: string, help: string) => ({
    name: `leasehold_${name}`,
    help,
    registers: [registry],
  });
  return createMetrics(rest, {
    counter(name, help, read) {
      const counter = new promClient.Counter({
        ...settings(`${name}_total`, help),
        collect() {
          counter.reset();
          counter.inc(read());
        },
      });
    },
    gauge(name, help, read) {
      const collect = (): void => gauge.set(read());
      const gauge = new promClient.Gauge({ ...settings(name, help), collect });
    },
    histogram(name, help, buckets) {
      const histogram = new promClient.Histogram({
        ...settings(`${name}_seconds`, help),
        buckets,
        labelNames: options.label ? ['lock'] : [],
      });
      return (seconds, labels) => histogram.observe(labels, seconds);
    },
  });
}

/** Creates the metrics on an OpenTelemetry meter. */
export function openTelemetryMetrics(meter: Meter, options: MetricsOptions = {}): Metrics {
  if (typeof meter?.createHistogram !== 'function') {
    throw new TypeError("pass a meter, such as metrics.getMeter('leasehold')");
  }
  return createMetrics(options, {
    counter: (name, description, read) =>
      meter
        .createObservableCounter(`leasehold.${name}`, { description })
        .addCallback((result) => result.observe(read())),
    // The values of several processes add up, which a gauge would not express.
    gauge: (name, description, read) =>
      meter
        .createObservableUpDownCounter(`leasehold.${name}`, { description })
        .addCallback((result) => result.observe(read())),
    histogram(name, description, buckets) {
      const histogram = meter.createHistogram(`leasehold.${name}`, {
        description,
        unit: 's',
        advice: { explicitBucketBoundaries: buckets },
      });
      return (seconds, labels) => histogram.record(seconds, labels);
    },
  });
}

type Recorder = (seconds: number, labels: Record<string, string>) => void;
type Counter = keyof Stats['counters'];
type Gauge = keyof Stats['gauges'];

interface Instruments {
  counter(name: string, help: string, read: () => number): void;
  gauge(name: string, help: string, read: () => number): void;
  histogram(name: string, help: string, buckets: number[]): Recorder;
}

const COUNTERS: Record<Counter, string> = {
  acquired: 'Leases granted',
  handovers: 'Leases passed to a local waiter without a round trip',
  released: 'Leases given back',
  timeouts: 'Calls that ended because someone else had the name',
  renewals: 'Renewals confirmed',
  renewalFailures: 'Renewals that had to be retried',
  losses: 'Leases that ended before they were released',
  commands: 'Commands written',
  reconnects: 'Times that a server answered again',
  failovers: 'Changes of primary',
  replicaShortfalls: 'Batches of writes that too few replicas acknowledged',
};

const GAUGES: Record<Gauge, string> = {
  held: 'Leases held',
  waiting: 'Calls waiting for a lease',
  connections: 'Connections open or being dialled',
  subscriptions: 'Channels subscribed to',
  poolQueue: 'Requests waiting for a pooled connection',
  unwritten: 'Requests not yet written',
};

const BUCKETS = [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 300];

function createMetrics(options: MetricsOptions, instruments: Instruments): Metrics {
  const { label, buckets = BUCKETS, ...unknown } = options;
  const [unknownKey] = Object.keys(unknown);
  if (unknownKey) throw new TypeError(`unknown option ${JSON.stringify(unknownKey)}`);
  if (label !== undefined && typeof label !== 'function') {
    throw new TypeError("label must be a function from a lock's name to a string");
  }
  const clients = new ClientAggregator();
  for (const [key, help] of Object.entries(COUNTERS)) {
    instruments.counter(toSnakeCase(key), help, () => clients.getTotal(key as Counter));
  }
  for (const [key, help] of Object.entries(GAUGES)) {
    instruments.gauge(toSnakeCase(key), help, () => clients.getGauge(key as Gauge));
  }
  // From events, as neither library takes a histogram that is already in buckets.
  const wait = instruments.histogram('wait', 'Time from call to grant', [...buckets]);
  const hold = instruments.histogram('hold', 'Time from grant to release or loss', [...buckets]);
  const getLabels = (name: string): Record<string, string> => (label ? { lock: label(name) } : {});
  return {
    onEvent(event) {
      if (event.type === 'acquired') wait(event.waited / 1000, getLabels(event.name));
      else if (event.type === 'released' || event.type === 'lost')
        hold(event.held / 1000, getLabels(event.name));
    },
    watch: (client) => clients.watch(client),
  };
}

type Watched = Pick<Client, 'stats'>;

/** Sums over the watched clients. A total never decreases when a client is removed. */
class ClientAggregator {
  readonly #lastSeen = new Map<Watched, Partial<Stats['counters']>>();
  readonly #totals = new Map<string, number>();

  watch(client: Watched): () => void {
    if (typeof client?.stats !== 'function') throw new TypeError('watch takes a client');
    if (!this.#lastSeen.has(client)) this.#lastSeen.set(client, {});
    return () => {
      this.#updateTotals();
      this.#lastSeen.delete(client);
    };
  }

  getTotal(counter: Counter): number {
    this.#updateTotals();
    return this.#totals.get(counter) ?? 0;
  }

  getGauge(gauge: Gauge): number {
    return [...this.#lastSeen.keys()].reduce(
      (sum, client) => sum + client.stats().gauges[gauge],
      0,
    );
  }

  #updateTotals(): void {
    for (const [client, seen] of this.#lastSeen) {
      const { counters } = client.stats();
      for (const [key, count] of Object.entries(counters)) {
        const before = seen[key as Counter] ?? 0;
        // A client that has replaced its engine counts from zero again.
        const increase = count < before ? count : count - before;
        this.#totals.set(key, (this.#totals.get(key) ?? 0) + increase);
      }
      this.#lastSeen.set(client, counters);
    }
  }
}

function toSnakeCase(key: string): string {
  return key.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
}
