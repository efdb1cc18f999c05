/// <reference lib="esnext.disposable" preserve="true" />
/** Creates a client. It returns at once, and connects on first use. */
export type Connect = (target: Target, options?: ClientOptions) => Client;
/** A `redis:`, `rediss:`, `valkey:`, `valkeys:`, `unix:`, `ws:` or `wss:` URL, `memory:`, or a group of servers. */
export type Target = ServerTarget | {
    quorum: readonly ServerTarget[];
};
/** A target that can also be one member of a quorum. */
export type ServerTarget = string | URL | {
    sentinels: readonly (string | URL)[];
    name: string;
    database?: number;
} | {
    cluster: readonly (string | URL)[];
};
/** Settings for a whole client. An unknown one is an error. */
export interface ClientOptions {
    /** Prepended to every name. Default: none. */
    prefix?: string;
    /** The default length of a lease. Default: 10,000. */
    ttl?: number;
    /** The default time to wait for one; `Infinity` is allowed. Default: 30,000. */
    wait?: number;
    /** The timeout for a command's reply. Default: 3,000. */
    timeout?: number;
    /** The timeout for opening a connection. Default: 3,000. */
    connectTimeout?: number;
    /** The maximum connections to one server; more than one only with replicas. Default: 4. */
    poolSize?: number;
    /** Who must acknowledge a grant or a renewal before it counts. Default: all but an unresponsive minority. */
    replicas?: 'all' | 'any' | 'none' | number;
    /** The timeout for the replicas' acknowledgements. Default: 1,000. */
    replicaTimeout?: number;
    /** Whether it must also reach the append-only file (WAITAOF). Default: false. */
    waitForDisk?: boolean;
    /**
     * Whether to delay grants on a server that may have dropped locks. By default a server needs
     * 10 s of uptime, or 750 ms on a local address; `true` requires 10 s there too.
     */
    restartGuard?: boolean;
    /** Whether to refuse grants on a nearly full server that evicts keys. Default: true. */
    evictionGuard?: boolean;
    /** Turns TLS on whatever the URL's scheme, with these settings. `false` leaves it to the URL. */
    tls?: boolean | TlsOptions;
    /** Overrides the URL's. Under Sentinel it is the primary's; the sentinels' go in their URLs. */
    username?: string;
    /** As `username`. A function is called for each new connection. */
    password?: string | (() => string | Promise<string>);
    /** Opens connections in place of the runtime's own sockets. */
    transport?: Transport;
    /** Maps an address from a sentinel or a cluster to a reachable address or a WebSocket URL. */
    mapAddress?: (address: Address) => Address | string | undefined;
    /** Receives each event. Its exceptions are ignored. */
    onEvent?: (event: LeaseholdEvent) => void;
}
/** Where a server listens. For a Unix socket, `host` is the path and `port` is 0. */
export interface Address {
    host: string;
    port: number;
}
/** TLS settings, with certificates and keys in PEM. */
export interface TlsOptions {
    /** The authorities to trust, in place of the system's. */
    ca?: string | Uint8Array | readonly (string | Uint8Array)[];
    /** The client's certificate. */
    cert?: string | Uint8Array;
    /** Its key. */
    key?: string | Uint8Array;
    /** The key's passphrase. */
    passphrase?: string;
    /** The name to send and to verify, if not the URL's host. */
    servername?: string;
    /** `false` accepts any certificate, for a host that self-signs and gives no authority. Default: true. */
    rejectUnauthorized?: boolean;
}
/** Opens a connection. It must honour `tls` if that is set. */
export type Transport = (server: Address & {
    tls: TlsOptions | undefined;
}) => Connection | Promise<Connection>;
/** An open connection, as `Deno.connect`, `cloudflare:sockets` and `Duplex.toWeb` give one. */
export interface Connection {
    /** A web `ReadableStream` of bytes. Described by shape, as Node's type is not the DOM's. */
    readable: {
        getReader(): unknown;
    };
    /** A web `WritableStream` of bytes. */
    writable: {
        getWriter(): unknown;
    };
}
/** A connection to Redis, and the source of synchronizers. Creating one does no I/O. */
export interface Client extends AsyncDisposable {
    /** An exclusive lock. A `fair` one is granted in order of arrival, across all processes. */
    lock(name: string, options?: {
        fair?: boolean;
    }): Lockable;
    /** An exclusive lock whose tokens are shared with Redisson's counter for the name. */
    fencedLock(name: string): Lockable;
    /** Many readers or one writer. */
    readWriteLock(name: string): ReadWriteLock;
    /** All of these or none, without deadlock. A string stands for `lock(string)`. */
    multiLock(members: readonly (string | Lockable)[]): Lockable<MultiLease>;
    /** Leased permits, which return when their holder dies. */
    semaphore(name: string, options: {
        permits: number;
    } & CountOptions): Semaphore;
    /** A counter of permits that have no owner and no lease. */
    permits(name: string, options?: CountOptions): Permits;
    /** A count-down latch. */
    latch(name: string, options?: CountOptions): Latch;
    /** Tries each of these, in one round trip. If any attempt fails, none is kept. */
    tryAcquireEach(members: readonly (string | Lockable)[], options?: AcquireOptions): Promise<(Lease | null)[]>;
    /** Resolves once the server has answered. */
    ready(): Promise<void>;
    /**
     * Fails every wait and aborts every lease's signal. Once the `run` callbacks have settled, or after
     * `drainTimeout` (default: 10,000), it releases the leases that none is using, and disconnects.
     */
    close(options?: {
        drainTimeout?: number;
    }): Promise<void>;
    /** This client's statistics; in a Worker, those of the current request or Durable Object. */
    stats(): Stats;
    /** A new owner, for acquisitions that should count as one holder's. */
    owner(): string;
    /** Turns a ticket from `lease.detach()` back into the lease. A ticket works once. */
    resume(ticket: string): Promise<Lease>;
}
/** Settings for one wait. */
export interface WaitOptions {
    /** How long to wait. 0 makes one attempt, and is the default for `tryAcquire`. */
    wait?: number;
    /** Ends the wait with the signal's reason. It never ends a lease. */
    signal?: AbortSignal;
    /** The timeout for the replicas' acknowledgements. */
    replicaTimeout?: number;
}
/** Settings for one acquisition. */
export interface AcquireOptions extends WaitOptions {
    /** The length of the lease, which is how long others wait if this process dies. */
    ttl?: number;
    /** Whether the lease renews itself every third of `ttl`. Default: true. */
    renew?: boolean;
    /** Ends the lease after this long, however healthy the process is. */
    maxHold?: number;
    /** Re-enters that owner's lease, if this client has one, and shares its token and options. */
    owner?: string;
}
/** A synchronizer that grants leases. */
export interface Lockable<Held extends Lease = Lease, Options = AcquireOptions> {
    /** Its name, without the client's prefix. */
    readonly name: string;
    /** Waits for a lease. Rejects with `TIMEOUT` if someone else still holds it. */
    acquire(options?: Options): Promise<Held>;
    /** Resolves to a lease, or to null if someone else holds it. */
    tryAcquire(options?: Options): Promise<Held | null>;
    /** Acquires, calls `work` and releases. Rejects with `LOST` if the lease ended before the work did. */
    run<T>(work: (lease: Held) => T | PromiseLike<T>, options?: Options): Promise<T>;
    /** Asks the server who holds it. */
    inspect(): Promise<Inspection>;
    /** Frees it, whoever holds it. Resolves to whether anyone did. */
    forceRelease(): Promise<boolean>;
}
/** The two sides of one lock. A writer may read as the same `owner`; a reader may not upgrade. */
export interface ReadWriteLock {
    readonly read: Lockable;
    readonly write: Lockable;
}
/** A lockable that several may hold. A lease is for one permit unless `permits` says more. */
export interface Semaphore extends Lockable<Lease, AcquireOptions & {
    permits?: number;
}> {
    /** Changes the stored total, for every client. Holders keep their permits. */
    setPermits(permits: number): Promise<void>;
    /** Removes it from the server. Resolves to whether it was there. */
    delete(): Promise<boolean>;
}
/** Time-limited ownership of a lock or of permits. */
export interface Lease extends AsyncDisposable {
    /** The name of what is held. */
    readonly name: string;
    /** The fencing token: higher than that of any earlier grant of this name. */
    readonly token: number;
    /** Pass it as `owner` to re-enter. */
    readonly owner: string;
    /** Aborts if the lease is lost, before anyone else can be granted it. */
    readonly signal: AbortSignal;
    /** Whether it is still valid. Reads the clock. Once false, it stays false. */
    readonly held: boolean;
    /** How much longer it lasts without another renewal. */
    readonly remaining: number;
    /** Confirms it with the server, and makes it last at least `ttl` from now. */
    extend(ttl?: number): Promise<void>;
    /** Releases it. Rejects with `LOST` if it had expired. A second call does nothing. */
    release(): Promise<void>;
    /** Stops renewing, and returns a ticket for `resume`. */
    detach(): string;
}
/** A lease on all the members of a multi-lock. `token` is the first member's. */
export interface MultiLease extends Lease {
    /** Each member's token, by name. */
    readonly tokens: Readonly<Record<string, number>>;
}
/** A lockable's state on the server. */
export interface Inspection {
    held: boolean;
    /** `owner` is empty for another library's lock. `count` is holds, or a semaphore's permits. */
    holders: {
        owner: string;
        count: number;
        mode?: 'read' | 'write';
    }[];
    /** The time until it expires unless renewed, or 0. */
    remaining: number;
    /** A fair lock's queue; for the others, the clients that listen for a release. */
    waiters: number;
    /** A semaphore's total. */
    permits?: number;
    /** A semaphore's free permits. */
    available?: number;
}
/** Permits that anyone may acquire or release. Those of a process that dies are not returned. */
export interface Permits {
    readonly name: string;
    /** Sets the count unless it has one. Resolves to whether it did. */
    trySet(permits: number): Promise<boolean>;
    /** Waits for permits, one by default. */
    acquire(permits?: number, options?: WaitOptions): Promise<void>;
    acquire(options: WaitOptions & {
        permits?: number;
    }): Promise<void>;
    /** Takes permits if they are free. */
    tryAcquire(permits?: number, options?: WaitOptions): Promise<boolean>;
    tryAcquire(options: WaitOptions & {
        permits?: number;
    }): Promise<boolean>;
    /** Releases permits, one by default. */
    release(permits?: number): Promise<void>;
    /** Adds to the count, or subtracts. Resolves to the new count. */
    add(permits: number): Promise<number>;
    /** Takes all that are free. Resolves to their number. */
    drain(): Promise<number>;
    /** How many are free. */
    available(): Promise<number>;
    /** Removes it from the server. Resolves to whether it was there. */
    delete(): Promise<boolean>;
}
/** A count that any number of callers can wait to reach zero. */
export interface Latch {
    readonly name: string;
    /** Sets the count unless it is above zero. Resolves to whether it did. */
    trySet(count: number): Promise<boolean>;
    /** Subtracts one. Resolves to the new count. */
    countDown(): Promise<number>;
    /** Resolves once the count is zero. */
    wait(options?: Omit<WaitOptions, 'replicaTimeout'>): Promise<void>;
    /** The count now. */
    count(): Promise<number>;
    /** Sets it to zero, which wakes its waiters. Resolves to whether it was above. */
    delete(): Promise<boolean>;
}
/** The argument of `onEvent`. */
export type LeaseholdEvent = {
    type: 'acquired';
    name: string;
    token: number;
    waited: number;
} | {
    type: 'waited';
    name: string;
    waited: number;
    acquired: boolean;
} | {
    type: 'released';
    name: string;
    held: number;
} | {
    type: 'renewalFailed';
    name: string;
    error: LeaseholdError;
} | {
    type: 'lost';
    name: string;
    held: number;
    error: LeaseholdError;
} | {
    type: 'replicaShortfall';
    server: string;
    acknowledged: number;
    required: number;
} | {
    type: 'replicaExcluded';
    server: string;
    replica: string;
} | {
    type: 'reconnected';
    server: string;
} | {
    type: 'failover';
    from: string;
    to: string;
} | {
    type: 'degraded';
    server: string;
    feature: 'resp3' | 'info' | 'wait' | 'pubsub';
    message: string;
};
/** A client's statistics. */
export interface Stats {
    /** Totals since the client was made. */
    counters: Record<'acquired' | 'handovers' | 'released' | 'timeouts' | 'renewals' | 'renewalFailures' | 'losses' | 'commands' | 'reconnects' | 'failovers' | 'replicaShortfalls', number>;
    /** Current values. */
    gauges: Record<'held' | 'waiting' | 'connections' | 'subscriptions' | 'poolQueue' | 'unwritten', number>;
    /** From call to grant. */
    waitTime: Histogram;
    /** From grant to release or loss. */
    holdTime: Histogram;
}
/** Durations in buckets: `counts[i]` were over `bounds[i - 1]` and at most `bounds[i]`. */
export interface Histogram {
    bounds: number[];
    /** One longer than `bounds`. */
    counts: number[];
    sum: number;
}
/** What kind of failure a `LeaseholdError` is. */
export type ErrorCode = 'TIMEOUT' | 'UNAVAILABLE' | 'LOST' | 'NOT_REPLICATED' | 'UNSAFE_SERVER' | 'AUTH' | 'NAME_CONFLICT' | 'INVALID_ARGUMENT' | 'OVERLOADED' | 'PROTOCOL' | 'SERVER' | 'CLOSED';
/** Every failure but an abort, which rejects with its signal's reason. */
export declare class LeaseholdError extends Error {
    readonly name = "LeaseholdError";
    readonly code: ErrorCode;
    constructor(code: ErrorCode, message: string, cause?: unknown);
}
/** For the synchronizers whose key is an integer. */
export interface CountOptions {
    /** Takes over an integer that Redisson or leasehold 0.1.0 created. Default: false. */
    adopt?: boolean;
}
/** Creates a client. It returns at once, and connects on first use. */
export declare const connect: Connect;
