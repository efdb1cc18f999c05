import type { Client, LeaseholdEvent } from './index.js';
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
    Counter: new (settings: PromSettings<Registry>) => {
        reset(): void;
        inc(by: number): void;
    };
    Gauge: new (settings: PromSettings<Registry>) => {
        set(value: number): void;
    };
    Histogram: new (settings: PromSettings<Registry> & {
        buckets: number[];
        labelNames: string[];
    }) => {
        observe(labels: Record<string, string>, value: number): void;
    };
}
interface Observable {
    addCallback(callback: (result: {
        observe(value: number): void;
    }) => void): void;
}
/** A `Meter` of `@opentelemetry/api`. */
export interface Meter {
    createObservableCounter(name: string, options: {
        description: string;
    }): Observable;
    createObservableUpDownCounter(name: string, options: {
        description: string;
    }): Observable;
    createHistogram(name: string, options: {
        description: string;
        unit: string;
        advice: {
            explicitBucketBoundaries: number[];
        };
    }): {
        record(value: number, attributes: Record<string, string>): void;
    };
}
/** Registers the metrics with prom-client: in `registry`, or else in its default one. */
export declare function prometheusMetrics<Registry>(promClient: PromClient<Registry>, options?: MetricsOptions & {
    registry?: Registry;
}): Metrics;
/** Creates the metrics on an OpenTelemetry meter. */
export declare function openTelemetryMetrics(meter: Meter, options?: MetricsOptions): Metrics;
export {};
