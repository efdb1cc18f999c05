/* tslint:disable */
/* eslint-disable */
/**
 * A feature that a server may lack or deny.
 */
export type Feature = "resp3" | "info" | "wait" | "pubsub";

/**
 * A histogram of durations.
 */
export interface Histogram {
    /**
     * The upper bound of each bucket but the last.
     */
    bounds: Millis[];
    /**
     * `counts[i]` durations were above `bounds[i - 1]` and at most `bounds[i]`.
     */
    counts: number[];
    /**
     * The sum of the durations.
     */
    sum: Millis;
}

/**
 * A primary of a cluster, and the slots that it serves.
 */
export interface PrimarySlots {
    /**
     * `host:port`. The host is empty if the node has not announced one.
     */
    address: string;
    /**
     * The first and the last slot of each range.
     */
    ranges: [number, number][];
}

/**
 * An engine's statistics.
 */
export interface Stats {
    /**
     * Totals.
     */
    counters: Counters;
    /**
     * Current values.
     */
    gauges: Gauges;
    /**
     * From call to grant.
     */
    waitTime: Histogram;
    /**
     * From grant to release or loss.
     */
    holdTime: Histogram;
}

/**
 * An event for the host. `docs/monitoring.md` describes each type and its fields.
 */
export type Event = { type: "acquired"; name: string; token: number; waited: Millis } | { type: "waited"; name: string; waited: Millis; acquired: boolean } | { type: "released"; name: string; held: Millis } | { type: "renewalFailed"; name: string; error: Error } | { type: "lost"; name: string; held: Millis; error: Error } | { type: "replicaShortfall"; server: string; acknowledged: number; required: number } | { type: "replicaExcluded"; server: string; replica: string } | { type: "reconnected"; server: string } | { type: "failover"; from: string; to: string } | { type: "degraded"; server: string; feature: Feature; message: string };

/**
 * An interpreted reply to `INFO`. A part is absent if the reply lacks its fields.
 */
export interface ServerSummary {
    version: VersionSummary | undefined;
    memory: MemorySummary | undefined;
    hasAppendOnlyFile: boolean | undefined;
    replication: ReplicationSummary | undefined;
}

/**
 * Current values.
 */
export interface Gauges {
    /**
     * Leases held.
     */
    held: number;
    /**
     * Calls waiting for a lease.
     */
    waiting: number;
    /**
     * Connections open or being dialled.
     */
    connections: number;
    /**
     * Channels subscribed to.
     */
    subscriptions: number;
    /**
     * Requests that wait for a pooled connection to finish its WAIT.
     */
    poolQueue: number;
    /**
     * Requests not yet written, for that or any other reason.
     */
    unwritten: number;
}

/**
 * One way to resolve an [`Error`], as an imperative clause.
 */
export interface Remedy {
    text: string;
    /**
     * The option or method of the JavaScript API that `text` refers to. The command line replaces
     * such a remedy with one that names its flag, or omits it if there is no flag.
     */
    apiName: string | undefined;
}

/**
 * The arguments of one SCAN pass. A key that it finds is `key_prefix`, a candidate for
 * [`classify_key`], and `key_suffix`.
 */
export interface ScanFilter {
    keyType: string;
    glob: string;
    keyPrefix: string;
    keySuffix: string;
}

/**
 * The category of an [`Error`].
 */
export type Code = "TIMEOUT" | "UNAVAILABLE" | "LOST" | "NOT_REPLICATED" | "UNSAFE_SERVER" | "AUTH" | "NAME_CONFLICT" | "INVALID_ARGUMENT" | "OVERLOADED" | "PROTOCOL" | "SERVER" | "CLOSED";

/**
 * Totals since the engine was created.
 */
export interface Counters {
    /**
     * Leases granted.
     */
    acquired: number;
    /**
     * Leases passed to a local waiter without a round trip.
     */
    handovers: number;
    /**
     * Leases released.
     */
    released: number;
    /**
     * Calls that timed out because the name was held.
     */
    timeouts: number;
    /**
     * Renewals confirmed.
     */
    renewals: number;
    /**
     * Renewals that had to be retried.
     */
    renewalFailures: number;
    /**
     * Leases that ended before they were released.
     */
    losses: number;
    /**
     * Commands written.
     */
    commands: number;
    /**
     * Reconnections to a server.
     */
    reconnects: number;
    /**
     * Changes of primary.
     */
    failovers: number;
    /**
     * Batches that too few replicas acknowledged.
     */
    replicaShortfalls: number;
}

/**
 * What a key holds.
 */
export type KeyClass = "lock" | "fair" | "read" | "write" | "semaphore" | "other" | "none" | "data";

export const CLOSED_PROBLEM = "the client is closed";
export const CLOSED_REMEDY = "call connect() for a new one";
export const LEASE_ENDED_MESSAGE = "the lease has ended; acquire it again";


export interface ErrorDetails {
    code: Code;
    /**
     * `problem` and `remedies`, formatted for a user of the library.
     */
    message: string;
    problem: string;
    remedies: Remedy[];
    cause: string | undefined;
}

export interface MemorySummary {
    policy: string;
    hasEvictingPolicy: boolean;
    canEvict: boolean;
    isNearlyFull: boolean;
    /**
     * `used_memory / maxmemory`. Absent if `maxmemory` is not set.
     */
    usedFraction: number | undefined;
}

export interface ReplicationSummary {
    isPrimary: boolean;
    /**
     * For a replica, `host:port` of its primary.
     */
    primaryAddress: string;
    connectedCount: number;
    /**
     * The replicas that a new client with `replicas: 'all'` waits for.
     */
    requiredCount: number;
}

export interface VersionSummary {
    /**
     * The product and its version, such as `Valkey 9.0.1`.
     */
    label: string;
    isSupported: boolean;
}

export type Millis = number;


/**
 * An engine, and its results that JavaScript has not read yet.
 */
export class Core {
    free(): void;
    [Symbol.dispose](): void;
    /**
     * Returns the id of the call, whose result is a record.
     */
    acquire(now: number, kind: Kind, name: string, mode: Mode, wait: number, ttl: number, renew: boolean, max_hold: number, owner: string | null | undefined, permits: number, limit: number, replica_timeout: number, adopt: boolean): number;
    assignOwner(lease: number, owner: string): void;
    cancel(now: number, id: number): boolean;
    checkDetachable(lease: number): void;
    checkTicket(ticket: string): void;
    /**
     * Returns the class of `key`, or an array of commands whose replies must be added to `replies`.
     */
    classifyKey(key: string, replies: any): KeyClass | [string, string, ...string[]][];
    closeIdleConnections(): void;
    /**
     * Resolves once the engine has closed. Call it only once.
     */
    close(now: number): Promise<void>;
    /**
     * Resolves to the reply, in which each string is a `Uint8Array`. NULs separate the `args`.
     */
    command(now: number, slot: number, args: string): Promise<any>;
    /**
     * The cluster hash slot of `key`.
     */
    computeSlot(key: string): number;
    /**
     * The SCAN passes that find the held synchronizers matching `pattern` under `prefix`.
     */
    createScanFilters(prefix: string, pattern: string): ScanFilter[];
    /**
     * Creates an engine with the same configuration.
     */
    createSibling(seed: bigint): Core;
    detach(now: number, lease: number): string;
    extend(now: number, lease: number, ttl: number): Promise<void>;
    getDefaultOwner(lease: number): string;
    getDefaultWait(): number;
    /**
     * The channel on which releases of the plain lock at `key` are published.
     */
    getReleaseChannel(key: string): string;
    getRemaining(now: number, lease: number): number;
    getStats(): Stats;
    handleClosed(now: number, connection: number, cause?: string | null): void;
    handleData(now: number, connection: number, bytes: Uint8Array | number[]): void;
    handleOpen(now: number, connection: number, username?: string | null, password?: string | null): void;
    /**
     * Whether a lock's hash can have `field`.
     */
    isLockField(field: string): boolean;
    /**
     * Interprets a reply to CLUSTER SLOTS. Returns `undefined` if it is malformed.
     */
    listPrimarySlots(reply: any): PrimarySlots[] | undefined;
    constructor(config: any, seed: bigint);
    postponeCalls(duration: number): void;
    /**
     * Resolves to the query's `Output`. `amount` is the argument of `Set` and `Add`.
     */
    query(now: number, kind: Kind, name: string, query_type: QueryType, amount: number, limit: number, adopt: boolean): Promise<any>;
    release(now: number, lease: number): void;
    reseed(seed: bigint): void;
    resume(now: number, ticket: string): [lease: { id: number, name: string, owner: string }, token: Promise<number>];
    /**
     * Interprets a reply to INFO.
     */
    summarizeInfo(info: string): ServerSummary;
    /**
     * Returns the details of the last turn's records, in the same order.
     */
    takeDetails(): Array<any>;
    /**
     * Returns the address of the records, which is valid until the next turn.
     */
    turn(now: number): number;
}

/**
 * A synchronizer, or one side of it. Its rules are in `primitives/`.
 */
export enum Kind {
    /**
     * An exclusive lock.
     */
    Lock = 0,
    /**
     * An exclusive lock that shares its tokens with Redisson's counter.
     */
    Fenced = 1,
    /**
     * An exclusive lock granted in order of arrival.
     */
    Fair = 2,
    /**
     * The shared side of a read-write lock.
     */
    Read = 3,
    /**
     * The exclusive side of a read-write lock.
     */
    Write = 4,
    /**
     * Leased permits.
     */
    Semaphore = 5,
    /**
     * Permits without an owner.
     */
    Permits = 6,
    /**
     * A count-down latch.
     */
    Latch = 7,
}

/**
 * The bit for each field of `Load`.
 */
export enum LoadFlag {
    Busy = 1,
    CleanupPending = 2,
    Backlog = 4,
    InFlight = 8,
}

/**
 * What an acquire does if the name is held.
 */
export enum Mode {
    /**
     * Waits, and then fails with `TIMEOUT`.
     */
    Require = 0,
    /**
     * Waits only if `wait` is given, and then returns null.
     */
    Try = 1,
    /**
     * Returns null at once. `wait` only limits the time to reach the server.
     */
    Probe = 2,
}

/**
 * A `Query` without its argument.
 */
export enum QueryType {
    Ready = 0,
    Inspect = 1,
    ForceRelease = 2,
    Set = 3,
    Add = 4,
    Drain = 5,
    Delete = 6,
    Count = 7,
}

/**
 * The first number of a record.
 */
export enum RecordType {
    /**
     * An acquire has succeeded. Value: the token.
     */
    Granted = 0,
    /**
     * An optional acquire has found the name held.
     */
    Refused = 1,
    /**
     * A release has succeeded.
     */
    Released = 2,
    /**
     * An acquire or a release has failed. Detail: the error.
     */
    Failed = 3,
    /**
     * A lease has been lost. Detail: the error.
     */
    Lost = 4,
    /**
     * Open a connection. Values: the profile index and the timeout. Detail: the address.
     */
    Dial = 5,
    /**
     * Write to a connection. Values: the address and the length of the bytes.
     */
    Send = 6,
    /**
     * Close a connection.
     */
    Close = 7,
    /**
     * Detail: an event for `onEvent`.
     */
    Event = 8,
}

export type InitInput = RequestInfo | URL | Response | BufferSource | WebAssembly.Module;

export interface InitOutput {
    readonly memory: WebAssembly.Memory;
    readonly __wbg_core_free: (a: number, b: number) => void;
    readonly core_acquire: (a: number, b: number, c: number, d: number, e: number, f: number, g: number, h: number, i: number, j: number, k: number, l: number, m: number, n: number, o: number, p: number) => [number, number, number];
    readonly core_assignOwner: (a: number, b: number, c: number, d: number) => void;
    readonly core_cancel: (a: number, b: number, c: number) => number;
    readonly core_checkDetachable: (a: number, b: number) => [number, number];
    readonly core_checkTicket: (a: number, b: number, c: number) => [number, number];
    readonly core_classifyKey: (a: number, b: number, c: number, d: any) => any;
    readonly core_close: (a: number, b: number) => any;
    readonly core_closeIdleConnections: (a: number) => void;
    readonly core_command: (a: number, b: number, c: number, d: number, e: number) => [number, number, number];
    readonly core_computeSlot: (a: number, b: number, c: number) => number;
    readonly core_createScanFilters: (a: number, b: number, c: number, d: number, e: number) => any;
    readonly core_createSibling: (a: number, b: bigint) => number;
    readonly core_detach: (a: number, b: number, c: number) => [number, number, number, number];
    readonly core_extend: (a: number, b: number, c: number, d: number) => [number, number, number];
    readonly core_getDefaultOwner: (a: number, b: number) => [number, number];
    readonly core_getDefaultWait: (a: number) => number;
    readonly core_getReleaseChannel: (a: number, b: number, c: number) => [number, number];
    readonly core_getRemaining: (a: number, b: number, c: number) => number;
    readonly core_getStats: (a: number) => any;
    readonly core_handleClosed: (a: number, b: number, c: number, d: number, e: number) => void;
    readonly core_handleData: (a: number, b: number, c: number, d: number, e: number) => void;
    readonly core_handleOpen: (a: number, b: number, c: number, d: number, e: number, f: number, g: number) => void;
    readonly core_isLockField: (a: number, b: number, c: number) => number;
    readonly core_listPrimarySlots: (a: number, b: any) => any;
    readonly core_new: (a: any, b: bigint) => number;
    readonly core_postponeCalls: (a: number, b: number) => void;
    readonly core_query: (a: number, b: number, c: number, d: number, e: number, f: number, g: number, h: number, i: number) => [number, number, number];
    readonly core_release: (a: number, b: number, c: number) => void;
    readonly core_reseed: (a: number, b: bigint) => void;
    readonly core_resume: (a: number, b: number, c: number, d: number) => [number, number, number];
    readonly core_summarizeInfo: (a: number, b: number, c: number) => any;
    readonly core_takeDetails: (a: number) => any;
    readonly core_turn: (a: number, b: number) => number;
    readonly install_panic_hook: () => void;
    readonly wasm_bindgen__convert__closures_____invoke__h3d8d34d151e5790f: (a: number, b: number, c: any) => [number, number];
    readonly wasm_bindgen__convert__closures_____invoke__h83de4ef31e4e33f8: (a: number, b: number, c: any, d: any) => void;
    readonly __wbindgen_malloc: (a: number, b: number) => number;
    readonly __wbindgen_realloc: (a: number, b: number, c: number, d: number) => number;
    readonly __wbindgen_free: (a: number, b: number, c: number) => void;
    readonly __wbindgen_exn_store: (a: number) => void;
    readonly __externref_table_alloc: () => number;
    readonly __wbindgen_externrefs: WebAssembly.Table;
    readonly __wbindgen_destroy_closure: (a: number, b: number) => void;
    readonly __externref_table_dealloc: (a: number) => void;
    readonly __wbindgen_start: () => void;
}

export type SyncInitInput = BufferSource | WebAssembly.Module;

/**
 * Instantiates the given `module`, which can either be bytes or
 * a precompiled `WebAssembly.Module`.
 *
 * @param {{ module: SyncInitInput }} module - Passing `SyncInitInput` directly is deprecated.
 *
 * @returns {InitOutput}
 */
export function initSync(module: { module: SyncInitInput } | SyncInitInput): InitOutput;

/**
 * If `module_or_path` is {RequestInfo} or {URL}, makes a request and
 * for everything else, calls `WebAssembly.instantiate` directly.
 *
 * @param {{ module_or_path: InitInput | Promise<InitInput> }} module_or_path - Passing `InitInput` directly is deprecated.
 *
 * @returns {Promise<InitOutput>}
 */
export default function __wbg_init (module_or_path: { module_or_path: InitInput | Promise<InitInput> } | InitInput | Promise<InitInput>): Promise<InitOutput>;
