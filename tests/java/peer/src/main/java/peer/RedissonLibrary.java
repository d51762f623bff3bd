package peer;

import java.io.File;
import java.io.IOException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.redisson.Redisson;
import org.redisson.api.RFencedLock;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

/** Redisson's {@code RLock} or {@code RFencedLock}, set up from a {@code redisson.yaml}. */
final class RedissonLibrary implements Library {
    private record FencedHold(RFencedLock lock, long fence) implements Hold {
        @Override
        public void unlock() {
            lock.unlock();
        }
    }

    private final RedissonClient client;
    private final boolean fenced;

    RedissonLibrary(Settings settings) throws IOException {
        client = Redisson.create(Config.fromYAML(new File(settings.text("yaml"))));
        fenced = settings.flag("fenced");
    }

    @Override
    public Optional<Hold> tryLock(String name) {
        RLock lock = fenced ? client.getFencedLock(name) : client.getLock(name);
        return lock.tryLock() ? Optional.of(lock::unlock) : Optional.empty();
    }

    @Override
    public Hold lock(String name) {
        if (fenced) {
            RFencedLock lock = client.getFencedLock(name);
            return new FencedHold(lock, lock.lockAndGetToken());
        }
        RLock lock = client.getLock(name);
        lock.lock();
        return lock::unlock;
    }

    @Override
    public Hold lease(String name, Duration lease) {
        RLock lock = client.getLock(name);
        lock.lock(lease.toMillis(), TimeUnit.MILLISECONDS);
        return lock::unlock;
    }
}
