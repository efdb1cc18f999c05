import com.sun.management.OperatingSystemMXBean;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import javax.net.ssl.TrustManagerFactory;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.yaml.snakeyaml.Yaml;

/** Redisson's process: the steps of worker/session.mjs, for any number of sessions in one JVM. */
final class Main {
  private static final OperatingSystemMXBean SYSTEM =
      ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

  private final List<RedissonClient> clients = new ArrayList<>();
  private Workloads workloads;
  private Workloads.Round round;

  @SuppressWarnings("unchecked")
  public static void main(String[] arguments) throws Exception {
    var sessions = new HashMap<String, Main>();
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      // JSON is a subset of YAML, and Redisson already depends on a YAML parser.
      var call = new Spec(new Yaml().load(line));
      var session = sessions.computeIfAbsent(call.getString("session"), name -> new Main());
      try {
        var argument = new Spec((Map<String, Object>) call.fields().get("argument"));
        System.out.println(session.runStep(call.getString("step"), argument).entrySet().stream()
            .map(field -> "\"" + field.getKey() + "\":" + field.getValue())
            .collect(Collectors.joining(",", "{", "}")));
      } catch (RuntimeException error) {
        error.printStackTrace();
        System.out.println("{\"error\":\"" + error.toString().replaceAll("[\"\\\\\\p{Cntrl}]", " ") + "\"}");
      }
    }
    System.exit(0);
  }

  private Map<String, Object> runStep(String step, Spec argument) {
    var result = new HashMap<String, Object>();
    switch (step) {
      case "open" -> workloads = new Workloads(argument, kind -> open(argument, kind));
      case "before" -> {
        round = workloads.createRound(argument.getString("prefix"), argument.getInt("ms"));
        round.before();
      }
      case "measure" -> {
        long cpuBefore = SYSTEM.getProcessCpuTime();
        double startTime = Workloads.readClock();
        result.putAll(round.measure());
        result.putIfAbsent("elapsed", Workloads.readClock() - startTime);
        result.put("cpu", (SYSTEM.getProcessCpuTime() - cpuBefore) / 1000);
      }
      case "after" -> round.after();
      case "close" -> {
        clients.forEach(RedissonClient::shutdown);
        clients.clear();
      }
      default -> throw new IllegalArgumentException("unknown step: " + step);
    }
    return result;
  }

  private Synchronizer open(Spec spec, String kind) {
    var urls = spec.getStrings("urls");
    var groups = spec.getString("topology").equals("quorum") ? urls.stream().map(List::of).toList() : List.of(urls);
    var servers = groups.stream().map(group -> Redisson.create(createConfig(spec, group))).toList();
    clients.addAll(servers);
    return new Synchronizer(spec, kind, servers);
  }

  private static Config createConfig(Spec spec, List<String> urls) {
    var config = new Config()
        .setUseScriptCache(true)
        .setNettyThreads(Runtime.getRuntime().availableProcessors())
        .setLockWatchdogTimeout(spec.getInt("ttl"));
    if (spec.getString("ca") != null) config.setSslTrustManagerFactory(createTrustManagers(spec.getString("ca")));
    // A connection carries one command at a time, so with added latency each task needs its own.
    int pool = spec.getInt("delay") > 0 ? Math.max(64, spec.getInt("tasks")) : 64;
    int idle = Math.min(pool, spec.getInt("tasks") + 1);
    switch (spec.getString("topology")) {
      case "cluster" -> config.useClusterServers().setNodeAddresses(urls);
      case "replica" -> config.useMasterSlaveServers().setMasterAddress(urls.get(0)).addSlaveAddress(urls.get(1));
      default -> config.useSingleServer()
          .setAddress(urls.get(0))
          .setSubscriptionsPerConnection(spec.getInt("tasks") + 1)
          .setConnectionPoolSize(pool)
          .setConnectionMinimumIdleSize(idle);
    }
    return config;
  }

  private static TrustManagerFactory createTrustManagers(String pem) {
    try {
      var store = KeyStore.getInstance(KeyStore.getDefaultType());
      store.load(null, null);
      var certificate = new ByteArrayInputStream(pem.getBytes());
      store.setCertificateEntry("ca", CertificateFactory.getInstance("X.509").generateCertificate(certificate));
      var factory = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
      factory.init(store);
      return factory;
    } catch (GeneralSecurityException | java.io.IOException error) {
      throw new IllegalStateException(error);
    }
  }
}
