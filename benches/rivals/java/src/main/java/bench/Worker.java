package bench;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;

/** The benchmark's worker for the Java locks. The protocol is described in benches/src/protocol.rs. */
public final class Worker {
    private record Job(String key, int keys, int tasks, long start, long length, long hold) {
        long now() {
            Instant now = Instant.now();
            return now.getEpochSecond() * 1_000_000_000L + now.getNano() - start;
        }

        void sleepUntil(long moment) {
            for (long left = moment - now(); left > 0; left = moment - now()) {
                LockSupport.parkNanos(left);
            }
        }
    }

    private final Map<String, Client> clients = new HashMap<>();
    private final ExecutorService threads = Executors.newCachedThreadPool();

    public static void main(String[] arguments) {
        Worker worker = new Worker();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        // The libraries' threads would keep the process alive, so it exits explicitly.
        try {
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                System.out.println(switch (line) {
                    case "close" -> worker.close();
                    case "compiled" -> "ok " + ManagementFactory.getCompilationMXBean().getTotalCompilationTime();
                    default -> worker.run(line.split(" "));
                });
            }
        } catch (Throwable error) {
            error.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    private String close() {
        clients.values().forEach(client -> client.close().run());
        clients.clear();
        return "ok";
    }

    private String run(String[] words) throws Exception {
        Client client = clients.computeIfAbsent(words[1],
                contender -> Client.connect(contender, words[2].equals("cluster"), List.of(words[3].split(","))));
        Job job = new Job(words[4], Integer.parseInt(words[5]), Integer.parseInt(words[6]),
                Long.parseLong(words[7]), Long.parseLong(words[8]), Long.parseLong(words[9]));
        if (words[0].equals("step")) {
            return step(client, job);
        }
        List<Future<LongStream>> tasks = new ArrayList<>();
        for (int number = 0; number < job.tasks; number++) {
            int key = number % job.keys;
            tasks.add(threads.submit(() -> task(client, job, key)));
        }
        // Every task ends before any is written out, so that writing takes no time from them.
        for (Future<LongStream> task : tasks) {
            task.get();
        }
        StringBuilder reply = new StringBuilder("ok");
        for (Future<LongStream> task : tasks) {
            task.get().forEach(stamp -> reply.append(' ').append(stamp));
        }
        return reply.toString();
    }

    private static String step(Client client, Job job) {
        job.sleepUntil(0);
        long asked = job.now();
        Lock lock = client.locks().apply(job.key + "-0");
        lock.lock();
        long entered = job.now();
        long left = entered;
        while (left - entered < job.hold) {
            job.sleepUntil(left + 10_000_000);
            left = job.now();
        }
        try {
            lock.unlock();
        } catch (IllegalMonitorStateException | IllegalStateException lost) {
            // This is the first that the thread hears of its loss, and the stamps stand.
        }
        return "ok " + asked + " " + entered + " " + left + " " + job.now();
    }

    private static LongStream task(Client client, Job job, int key) {
        LongStream.Builder stamps = LongStream.builder();
        job.sleepUntil(0);
        while (call(client, job, key, stamps) < job.length) {}
        return stamps.build();
    }

    /** A method of its own, so that it is compiled early rather than by replacement inside the loop. */
    private static long call(Client client, Job job, int key, LongStream.Builder stamps) {
        long asked = job.now();
        long entered;
        long left;
        Lock lock = client.locks().apply(job.key + "-" + key);
        lock.lock();
        try {
            entered = job.now();
            if (job.hold > 0) {
                job.sleepUntil(entered + job.hold);
            }
            left = job.now();
        } finally {
            lock.unlock();
        }
        long returned = job.now();
        stamps.add(asked).add(entered).add(left).add(returned);
        return returned;
    }
}
