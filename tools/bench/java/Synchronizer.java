import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.redisson.RedissonMultiLock;
import org.redisson.RedissonRedLock;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;

/** The Redisson adapter. With the blocking API, each call returns a completed future. */
record Synchronizer(Spec spec, String kind, List<RedissonClient> servers) {
  interface Hold {
    CompletionStage<?> release();
  }

  interface Action {
    void run() throws Exception;
  }

  /** Sets the permits of a semaphore; the other kinds need nothing. */
  void create(String name) {
    var client = servers.get(0);
    int permits = spec.getInt("permits");
    if (kind.equals("semaphore")) client.getPermitExpirableSemaphore(name).trySetPermits(permits);
    if (kind.equals("permits")) client.getSemaphore(name).trySetPermits(permits);
  }

  CompletionStage<Hold> acquire(String name, long owner) {
    var client = servers.get(0);
    switch (kind) {
      case "semaphore":
        var leased = client.getPermitExpirableSemaphore(name);
        long ttl = spec.getInt("ttl");
        return callForValue(() -> leased.acquire(ttl, MILLISECONDS), () -> leased.acquireAsync(ttl, MILLISECONDS))
            .thenApply(id -> () -> call(() -> leased.release(id), () -> leased.releaseAsync(id)));
      case "permits":
        var counter = client.getSemaphore(name);
        return call(counter::acquire, counter::acquireAsync)
            .thenApply(done -> () -> call(counter::release, counter::releaseAsync));
      case "latch":
        var latch = client.getCountDownLatch(name);
        return callForValue(() -> latch.trySetCount(1), () -> latch.trySetCountAsync(1))
            .thenApply(set -> () -> {
              var opened = latch.awaitAsync().toCompletableFuture().copy();
              // A wait that races countDown sometimes never completes; it still counts as a cycle.
              return call(latch::countDown, latch::countDownAsync)
                  .thenCompose(done -> opened.completeOnTimeout(null, 100, MILLISECONDS));
            });
      default:
        var lock = getLock(name);
        // A fixed lease avoids the watchdog, but makes a multi-lock send more commands.
        long lease = spec.getBoolean("renew") || lock instanceof RedissonMultiLock ? -1 : spec.getInt("ttl");
        return call(() -> lock.lock(lease, MILLISECONDS), () -> lock.lockAsync(lease, MILLISECONDS, owner))
            .thenApply(done -> () -> call(lock::unlock, () -> lock.unlockAsync(owner)));
    }
  }

  /** Whether `name` was acquired without waiting. A successful acquire is not released. */
  CompletionStage<Boolean> tryAcquire(String name, long owner) {
    var client = servers.get(0);
    return switch (kind) {
      case "semaphore" -> client.getPermitExpirableSemaphore(name)
          .tryAcquireAsync(1, 0, spec.getInt("ttl"), MILLISECONDS)
          .thenApply(ids -> ids != null && !ids.isEmpty());
      case "permits" -> client.getSemaphore(name).tryAcquireAsync();
      case "latch" -> client.getCountDownLatch(name).trySetCountAsync(1);
      default -> getLock(name).tryLockAsync(-1, -1, MILLISECONDS, owner);
    };
  }

  @SuppressWarnings("deprecation")
  private RLock getLock(String name) {
    if (servers.size() > 1) {
      return new RedissonRedLock(servers.stream().map(server -> server.getLock(name)).toArray(RLock[]::new));
    }
    var client = servers.get(0);
    return switch (kind) {
      case "lock" -> client.getLock(name);
      case "fair" -> client.getFairLock(name);
      case "fenced" -> client.getFencedLock(name);
      case "read" -> client.getReadWriteLock(name).readLock();
      case "write" -> client.getReadWriteLock(name).writeLock();
      case "multi" -> client.getMultiLock(IntStream.range(0, spec.getInt("namesPerCycle"))
          .mapToObj(part -> client.getLock(name + ":" + part))
          .toArray(RLock[]::new));
      default -> throw new IllegalArgumentException("unknown kind: " + kind);
    };
  }

  /** Calls `blocking` or `async`, depending on the API being measured. */
  CompletionStage<Void> call(Action blocking, Supplier<CompletionStage<Void>> async) {
    return callForValue(() -> {
      blocking.run();
      return null;
    }, async);
  }

  private <T> CompletionStage<T> callForValue(Callable<T> blocking, Supplier<CompletionStage<T>> async) {
    if (!spec.getBoolean("blocking")) return async.get();
    try {
      return completedFuture(blocking.call());
    } catch (Exception error) {
      return CompletableFuture.failedFuture(error);
    }
  }
}
