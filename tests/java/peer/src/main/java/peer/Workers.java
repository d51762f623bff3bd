package peer;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;

/** Threads that add to a balance in a file, with nothing but the lock to keep them apart. */
final class Workers {
    private final List<FutureTask<Long>> threads = new ArrayList<>();
    private volatile boolean stopping;

    Workers(Library library, String name, int count, Path ledger) {
        for (int i = 0; i < count; i++) {
            FutureTask<Long> thread = new FutureTask<>(() -> work(library, name, ledger));
            threads.add(thread);
            new Thread(thread).start();
        }
    }

    /** Returns how many deposits were made. */
    long stop() throws InterruptedException, ExecutionException {
        stopping = true;
        long deposits = 0;
        for (FutureTask<Long> thread : threads) {
            deposits += thread.get();
        }
        return deposits;
    }

    private long work(Library library, String name, Path ledger) throws IOException, InterruptedException {
        long deposits = 0;
        while (!stopping) {
            Library.Hold hold = library.lock(name);
            try {
                deposit(ledger, hold.fence());
                deposits++;
            } finally {
                hold.unlock();
            }
        }
        return deposits;
    }

    private static void deposit(Path ledger, long fence) throws IOException, InterruptedException {
        Path balance = ledger.resolve("balance");
        long before = Long.parseLong(Files.readString(balance));
        Thread.sleep(2);
        Files.writeString(balance, Long.toString(before + 1), StandardOpenOption.WRITE);
        Files.writeString(ledger.resolve("journal"), "java " + fence + "\n", StandardOpenOption.APPEND);
    }
}
