package peer;

import java.util.Optional;
import java.util.concurrent.locks.Lock;
import org.springframework.integration.redis.util.RedisLockRegistry;
import org.springframework.integration.redis.util.RedisLockRegistry.RedisLockType;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** Spring Integration's {@code RedisLockRegistry}, with renewal switched on. */
final class SpringLibrary implements Library {
    private final RedisLockRegistry registry;

    SpringLibrary(Settings settings) {
        registry = new RedisLockRegistry(
                settings.springConnections(), settings.text("registry"), settings.millis("ttl").toMillis());
        registry.setRedisLockType(RedisLockType.valueOf(settings.text("type")));
        ThreadPoolTaskScheduler renewal = new ThreadPoolTaskScheduler();
        renewal.initialize();
        registry.setRenewalTaskScheduler(renewal);
    }

    @Override
    public Optional<Hold> tryLock(String name) {
        Lock lock = registry.obtain(name);
        return lock.tryLock() ? Optional.of(lock::unlock) : Optional.empty();
    }

    @Override
    public Hold lock(String name) {
        Lock lock = registry.obtain(name);
        lock.lock();
        return lock::unlock;
    }
}
