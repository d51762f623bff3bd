package peer;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * Prints {@code ready}, then answers each line of tab-separated words with one line.
 *
 * <pre>
 * lock NAME                  locked FENCE
 * try NAME                   locked FENCE, or busy
 * lease NAME MILLIS          locked FENCE
 * unlock                     unlocked (the latest hold)
 * work NAME THREADS FOLDER   working
 * stop                       stopped DEPOSITS
 * </pre>
 *
 * An exception is answered with {@code error CLASS: MESSAGE}.
 */
public final class Peer {
    private final Library library;
    private final Deque<Library.Hold> holds = new ArrayDeque<>();
    private Workers workers;

    private Peer(Library library) {
        this.library = library;
    }

    public static void main(String[] arguments) {
        try {
            new Peer(open(Settings.parse(arguments))).serve();
        } catch (Throwable failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        // The libraries' own threads would keep the process alive.
        Runtime.getRuntime().halt(0);
    }

    private static Library open(Settings settings) throws IOException {
        return switch (settings.text("library")) {
            case "template" -> new TemplateLibrary(settings);
            case "spring" -> new SpringLibrary(settings);
            case "redisson" -> new RedissonLibrary(settings);
            case "shedlock" -> new ShedLockLibrary(settings);
            default -> throw new IllegalArgumentException("unknown library " + settings.text("library"));
        };
    }

    private void serve() throws IOException {
        // One thread owns the locks, and this one notices the end of the input even while that one is blocked.
        ExecutorService owner = Executors.newSingleThreadExecutor();
        System.out.println("ready");
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
                .lines()
                .forEach(line -> owner.execute(() -> System.out.println(answer(line.split("\t")))));
    }

    private String answer(String[] words) {
        try {
            return run(words);
        } catch (Throwable failure) {
            String message = String.valueOf(failure.getMessage()).replace('\n', ' ');
            return "error " + failure.getClass().getSimpleName() + ": " + message;
        }
    }

    private String run(String[] words) throws Exception {
        return switch (words[0]) {
            case "lock" -> keep(library.lock(words[1]));
            case "try" -> library.tryLock(words[1]).map(this::keep).orElse("busy");
            case "lease" -> keep(library.lease(words[1], Duration.ofMillis(Long.parseLong(words[2]))));
            case "unlock" -> {
                holds.pop().unlock();
                yield "unlocked";
            }
            case "work" -> {
                workers = new Workers(library, words[1], Integer.parseInt(words[2]), Path.of(words[3]));
                yield "working";
            }
            case "stop" -> "stopped " + workers.stop();
            default -> throw new IllegalArgumentException("unknown command " + words[0]);
        };
    }

    private String keep(Library.Hold hold) {
        holds.push(hold);
        return "locked " + hold.fence();
    }
}
