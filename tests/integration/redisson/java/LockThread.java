import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.redisson.RedissonRedLock;
import org.redisson.api.RFencedLock;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.StringCodec;

/** One Java thread, which is one owner to Redisson, and the synchronizer that it operates on. */
final class LockThread {
  private final ExecutorService executor = Executors.newSingleThreadExecutor();
  private volatile Thread thread;
  private volatile boolean stopped;
  private RedissonClient client;
  private String kind;
  private String name;
  private RLock lock;
  private String permit;

  void submit(Runnable action) {
    executor.execute(() -> {
      thread = Thread.currentThread();
      action.run();
    });
  }

  /** Whether the thread is parked, waiting for a release message or a timeout. */
  boolean isWaiting() {
    return thread != null && Arrays.stream(thread.getStackTrace())
        .map(StackTraceElement::getClassName)
        .anyMatch(type -> type.equals("java.util.concurrent.Semaphore") || type.endsWith(".ReclosableLatch"));
  }

  boolean stop() {
    return stopped = true;
  }

  @SuppressWarnings("deprecation")
  boolean selectSynchronizer(List<RedissonClient> clients, String kind, List<String> names) {
    this.client = clients.get(0);
    this.kind = kind;
    this.name = names.get(0);
    lock = switch (kind) {
      case "lock" -> client.getLock(name);
      case "spin" -> client.getSpinLock(name);
      case "fenced" -> client.getFencedLock(name);
      case "fair" -> client.getFairLock(name);
      case "read" -> client.getReadWriteLock(name).readLock();
      case "write" -> client.getReadWriteLock(name).writeLock();
      case "multi" -> client.getMultiLock(names.stream().map(client::getLock).toArray(RLock[]::new));
      case "quorum" -> new RedissonRedLock(clients.stream().map(member -> member.getLock(name)).toArray(RLock[]::new));
      case "semaphore", "permits", "latch" -> null;
      default -> throw new IllegalArgumentException("unknown kind: " + kind);
    };
    return true;
  }

  Object runCommand(String command, List<String> args) throws InterruptedException {
    return switch (command) {
      case "acquire" -> acquire(Long.parseLong(args.get(0)), Long.parseLong(args.get(1)));
      case "release" -> release();
      case "isHeld" -> kind.equals("multi") ? lock.isHeldByThread(thread.getId()) : lock.isHeldByCurrentThread();
      case "token" -> ((RFencedLock) lock).getToken();
      case "downgrade" -> downgrade(Long.parseLong(args.get(0)));
      case "forceUnlock" -> lock.forceUnlock();
      case "extend" -> client.getPermitExpirableSemaphore(name)
          .updateLeaseTime(permit, Long.parseLong(args.get(0)), MILLISECONDS);
      case "set" -> trySetCount(Integer.parseInt(args.get(0)));
      case "count" -> getCount();
      case "increment" -> increment(args.get(0), args.get(1));
      default -> throw new IllegalArgumentException("unknown command: " + command);
    };
  }

  /** A `lease` of -1 enables the watchdog's renewal. A `wait` of -1 is unlimited. */
  private boolean acquire(long wait, long lease) throws InterruptedException {
    if (lock != null && wait < 0) {
      lock.lock(lease, MILLISECONDS);
      return true;
    }
    if (lock != null) return wait == 0 && lease < 0 ? lock.tryLock() : lock.tryLock(wait, lease, MILLISECONDS);
    long timeoutMs = wait < 0 ? 3_600_000 : wait;
    return switch (kind) {
      case "semaphore" ->
          (permit = client.getPermitExpirableSemaphore(name).tryAcquire(timeoutMs, lease, MILLISECONDS)) != null;
      case "permits" -> client.getSemaphore(name).tryAcquire(java.time.Duration.ofMillis(timeoutMs));
      default -> client.getCountDownLatch(name).await(timeoutMs, MILLISECONDS);
    };
  }

  private boolean release() {
    switch (kind) {
      case "semaphore" -> client.getPermitExpirableSemaphore(name).release(permit);
      case "permits" -> client.getSemaphore(name).release();
      case "latch" -> client.getCountDownLatch(name).countDown();
      default -> lock.unlock();
    }
    return true;
  }

  private boolean downgrade(long lease) throws InterruptedException {
    var writeLock = lock;
    lock = client.getReadWriteLock(name).readLock();
    boolean isReading = acquire(0, lease);
    writeLock.unlock();
    return isReading;
  }

  private boolean trySetCount(int count) {
    return switch (kind) {
      case "semaphore" -> client.getPermitExpirableSemaphore(name).trySetPermits(count);
      case "permits" -> client.getSemaphore(name).trySetPermits(count);
      default -> client.getCountDownLatch(name).trySetCount(count);
    };
  }

  private long getCount() {
    return switch (kind) {
      case "semaphore" -> client.getPermitExpirableSemaphore(name).availablePermits();
      case "permits" -> client.getSemaphore(name).availablePermits();
      default -> client.getCountDownLatch(name).getCount();
    };
  }

  /**
   * Until stopped, increments `counterKey` non-atomically, and counts its grants in `progressKey`.
   */
  private long increment(String counterKey, String progressKey) throws InterruptedException {
    var bucket = client.<String>getBucket(counterKey, StringCodec.INSTANCE);
    long grantCount = 0;
    while (!stopped) {
      if (!acquire(-1, 600_000)) continue;
      bucket.set(Long.toString(Long.parseLong(bucket.get()) + 1));
      grantCount = client.getAtomicLong(progressKey).incrementAndGet();
      release();
    }
    return grantCount;
  }
}
