import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

/**
 * A Redisson client process driven over stdin. A request is a line of tab-separated fields: a
 * request id, a thread id, a command and its arguments. The reply is a line of JSON with that id.
 */
final class RedissonService {
  private static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);
  private static final Map<String, RedissonClient> CLIENTS = new ConcurrentHashMap<>();
  private static final Map<String, LockThread> THREADS = new ConcurrentHashMap<>();

  public static void main(String[] arguments) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      var fields = List.of(line.split("\t"));
      var id = fields.get(0);
      var thread = THREADS.computeIfAbsent(fields.get(1), name -> new LockThread());
      var command = fields.get(2);
      var commandArgs = fields.subList(3, fields.size());
      switch (command) {
        // These two address a blocked thread, so they must not be queued on it.
        case "isWaiting" -> sendReply(id, thread::isWaiting);
        case "stop" -> sendReply(id, thread::stop);
        case "connect" -> thread.submit(() -> sendReply(id, () -> connect(commandArgs)));
        case "selectSynchronizer" -> thread.submit(() -> sendReply(id, () -> thread.selectSynchronizer(
            Arrays.stream(commandArgs.get(0).split(",")).map(CLIENTS::get).toList(),
            commandArgs.get(1),
            commandArgs.subList(2, commandArgs.size()))));
        default -> thread.submit(() -> sendReply(id, () -> thread.runCommand(command, commandArgs)));
      }
    }
    System.exit(0);
  }

  private static void sendReply(String id, Callable<Object> action) {
    try {
      OUT.println("{\"id\":" + id + ",\"value\":" + action.call() + "}");
    } catch (Throwable error) {
      var text = error.toString().replaceAll("[\"\\\\\\p{Cntrl}]", " ");
      OUT.println("{\"id\":" + id + ",\"error\":\"" + text + "\"}");
    }
  }

  /** Takes the client's name, its watchdog timeout, and one URL or a cluster's several. */
  private static Object connect(List<String> args) {
    var config = new Config().setNettyThreads(2).setThreads(2);
    config.setLockWatchdogTimeout(Long.parseLong(args.get(1)));
    var urls = args.subList(2, args.size());
    if (urls.size() == 1) {
      config.useSingleServer().setAddress(urls.get(0)).setConnectionMinimumIdleSize(2).setTimeout(20_000);
    } else {
      var cluster = config.useClusterServers();
      cluster.setNodeAddresses(urls);
      cluster.setMasterConnectionMinimumIdleSize(2).setSlaveConnectionMinimumIdleSize(2).setTimeout(20_000);
    }
    CLIENTS.put(args.get(0), Redisson.create(config));
    return true;
  }
}
