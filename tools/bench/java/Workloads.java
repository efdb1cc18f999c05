import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Mirrors worker/workloads.mjs, which describes each workload. */
final class Workloads {
  private static final int AUDIT_INTERVAL_MS = 100;
  private static final int SEQUENCE_LENGTH = 50;
  private static final String LONG_NAME = "\u9375".repeat(160);
  private static final CompletionStage<Void> DONE = completedFuture(null);
  private static final ExecutorService THREADS = Executors.newCachedThreadPool();
  private static final AtomicLong OWNER_IDS = new AtomicLong(1L << 32);

  interface Round {
    default void before() {}

    Map<String, Object> measure();

    default void after() {}
  }

  private final Spec spec;
  private final List<Synchronizer> clients;
  private final Synchronizer client;
  private final Synchronizer otherClient;

  Workloads(Spec spec, Function<String, Synchronizer> open) {
    this.spec = spec;
    String kind = spec.getString("kind");
    // One warm JVM replaces all processes of a case, with a separate client for each.
    int count = spec.getInt("processes") * spec.getInt("clients");
    clients = IntStream.range(0, count).mapToObj(index -> open.apply(kind)).toList();
    client = clients.get(0);
    boolean needsOtherClient = List.of("spread", "waiting").contains(spec.getString("workload"));
    otherClient = needsOtherClient ? open.apply(kind.equals("read") ? "write" : kind) : null;
  }

  Round createRound(String prefix, int ms) {
    return switch (spec.getString("workload")) {
      case "spread" -> prepareSpread((spec.getBoolean("longNames") ? LONG_NAME : "") + prefix + ":", ms);
      case "hot" -> prepareHot(prefix, ms);
      case "sequence" -> prepareSequence(prefix);
      case "held" -> prepareHeld(prefix, ms);
      case "waiting" -> prepareWaiting(prefix, ms);
      default -> throw new IllegalArgumentException("unknown workload: " + spec.getString("workload"));
    };
  }

  private Round prepareSpread(String prefix, int ms) {
    int tasks = spec.getInt("tasks");
    int sampleInterval = tasks >= 256 ? 7 : 1;
    boolean namePerTask = spec.getBoolean("namePerTask");
    return new Round() {
      public void before() {
        for (int task = 0; task < tasks; task++) client.create(prefix + task);
        client.create(prefix + "audit");
      }

      public Map<String, Object> measure() {
        var latencies = new ConcurrentLinkedQueue<Double>();
        var operations = new AtomicInteger();
        double startTime = readClock();
        BooleanSupplier isRunning = () -> readClock() < startTime + ms;
        var audit = runLoop(isRunning, () -> runCycle(client, prefix + "audit", () -> assertExcluded(prefix + "audit"))
            .thenCompose(done -> sleepFor(AUDIT_INTERVAL_MS)));
        runConcurrently(tasks, task -> runLoop(isRunning, () -> {
          int id = operations.getAndIncrement();
          double requestedAt = readClock();
          return runCycle(client, prefix + (namePerTask ? task : id), () -> {
            if (id % sampleInterval == 0) latencies.add(readClock() - requestedAt);
            return DONE;
          });
        })).join();
        double elapsed = readClock() - startTime;
        audit.join();
        return Map.of("operations", operations, "elapsed", elapsed, "latencies", latencies);
      }
    };
  }

  private CompletionStage<?> assertExcluded(String name) {
    var check = otherClient.tryAcquire(name, OWNER_IDS.incrementAndGet()).thenAccept(granted -> {
      if (granted) throw new IllegalStateException("exclusion violated: a held name was granted again");
    });
    return client.call(() -> check.toCompletableFuture().join(), () -> check);
  }

  private Round prepareHot(String name, int ms) {
    return new Round() {
      public void before() {
        client.create(name);
      }

      public Map<String, Object> measure() {
        var latencies = new ConcurrentLinkedQueue<Double>();
        var holds = new ConcurrentLinkedQueue<List<Double>>();
        var shares = clients.stream().map(unused -> new AtomicInteger()).toList();
        double endTime = readClock() + ms;
        runConcurrently(clients.size() * spec.getInt("tasks"), task -> runLoop(() -> readClock() < endTime, () -> {
          int process = task % clients.size();
          double requestedAt = readClock();
          return runCycle(clients.get(process), name, () -> {
            double acquiredAt = readClock();
            latencies.add(acquiredAt - requestedAt);
            if (acquiredAt < endTime) shares.get(process).incrementAndGet();
            return sleepFor(spec.getInt("holdMs")).thenRun(() -> holds.add(List.of(acquiredAt, readClock())));
          }).thenCompose(done -> sleepFor(1));
        })).join();
        int operations = shares.stream().mapToInt(AtomicInteger::get).sum();
        return Map.of(
            "operations", operations, "elapsed", ms, "latencies", latencies, "holds", holds, "shares", shares);
      }
    };
  }

  private Round prepareSequence(String prefix) {
    long owner = OWNER_IDS.incrementAndGet();
    return new Round() {
      Synchronizer.Hold outerHold;

      public void before() {
        if (spec.getBoolean("reenter")) outerHold = join(client.acquire(prefix, owner));
      }

      public Map<String, Object> measure() {
        var latencies = new ArrayList<Double>();
        for (int id = 0; id < SEQUENCE_LENGTH; id++) {
          double requestedAt = readClock();
          var hold = join(client.acquire(outerHold == null ? prefix + ":" + id : prefix, owner));
          latencies.add(readClock() - requestedAt);
          join(hold.release());
        }
        return Map.of("operations", SEQUENCE_LENGTH, "latencies", latencies);
      }

      public void after() {
        if (outerHold != null) join(outerHold.release());
      }
    };
  }

  private Round prepareHeld(String prefix, int ms) {
    var holds = new Synchronizer.Hold[spec.getInt("locks")];
    return new Round() {
      public void before() {
        forEachLock(id -> client.acquire(prefix + ":" + id, OWNER_IDS.incrementAndGet())
            .thenAccept(hold -> holds[id] = hold));
      }

      public Map<String, Object> measure() {
        join(sleepFor(ms));
        return Map.of();
      }

      public void after() {
        forEachLock(id -> holds[id].release());
      }
    };
  }

  private void forEachLock(IntFunction<CompletionStage<?>> action) {
    int tasks = spec.getInt("tasks");
    runConcurrently(tasks, task -> {
      var next = new AtomicInteger(task);
      return runLoop(() -> next.get() < spec.getInt("locks"), () -> action.apply(next.getAndAdd(tasks)));
    }).join();
  }

  private Round prepareWaiting(String name, int ms) {
    var held = new AtomicBoolean(true);
    return new Round() {
      Synchronizer.Hold hold;
      CompletableFuture<?> waiters;

      public void before() {
        hold = join(otherClient.acquire(name, OWNER_IDS.incrementAndGet()));
        waiters = runConcurrently(clients.size(), index -> runCycle(clients.get(index), name, () -> {
          if (held.get()) throw new IllegalStateException("exclusion violated: a waiter was granted a held lock");
          return DONE;
        }).toCompletableFuture());
        join(sleepFor(500));
      }

      public Map<String, Object> measure() {
        join(sleepFor(ms));
        return Map.of();
      }

      public void after() {
        held.set(false);
        join(hold.release());
        waiters.join();
      }
    };
  }

  private CompletionStage<?> runCycle(
      Synchronizer synchronizer, String name, Supplier<CompletionStage<?>> criticalSection) {
    return synchronizer.acquire(name, OWNER_IDS.incrementAndGet())
        .thenCompose(hold -> criticalSection.get().thenCompose(done -> hold.release()));
  }

  /** One task: a thread for the blocking API, a chain of futures for the async one. */
  private CompletableFuture<?> runLoop(BooleanSupplier isRunning, Supplier<CompletionStage<?>> step) {
    if (spec.getBoolean("blocking")) {
      return CompletableFuture.runAsync(() -> {
        while (isRunning.getAsBoolean()) join(step.get());
      }, THREADS);
    }
    var finished = new CompletableFuture<Void>();
    chainSteps(isRunning, step, finished);
    return finished;
  }

  private void chainSteps(
      BooleanSupplier isRunning, Supplier<CompletionStage<?>> step, CompletableFuture<Void> finished) {
    if (!isRunning.getAsBoolean()) {
      finished.complete(null);
      return;
    }
    step.get().thenRun(() -> chainSteps(isRunning, step, finished)).exceptionally(error -> {
      finished.completeExceptionally(error);
      return null;
    });
  }

  private CompletionStage<Void> sleepFor(int ms) {
    if (ms == 0) return DONE;
    return client.call(
        () -> Thread.sleep(ms), () -> new CompletableFuture<Void>().completeOnTimeout(null, ms, MILLISECONDS));
  }

  private static CompletableFuture<?> runConcurrently(int count, IntFunction<CompletableFuture<?>> task) {
    return CompletableFuture.allOf(IntStream.range(0, count).mapToObj(task).toArray(CompletableFuture[]::new));
  }

  private static <T> T join(CompletionStage<T> stage) {
    return stage.toCompletableFuture().join();
  }

  static double readClock() {
    return System.nanoTime() / 1e6;
  }
}
