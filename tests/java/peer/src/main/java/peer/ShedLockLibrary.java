package peer;

import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.concurrent.Executors;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.provider.redis.spring.RedisLockProvider;
import net.javacrumbs.shedlock.support.KeepAliveLockProvider;

/** The provider behind {@code @SchedulerLock}. */
final class ShedLockLibrary implements Library {
    private final LockProvider provider;
    private final Duration atMost;
    private final Duration atLeast;

    ShedLockLibrary(Settings settings) {
        RedisLockProvider redis = new RedisLockProvider.Builder(settings.springConnections())
                .safeUpdate(settings.flag("safeUpdate"))
                .build();
        provider = settings.flag("keepAlive")
                ? new KeepAliveLockProvider(redis, Executors.newSingleThreadScheduledExecutor())
                : redis;
        atMost = settings.millis("ttl");
        atLeast = Duration.ofMillis(settings.optional("atLeast").map(Long::parseLong).orElse(0L));
    }

    @Override
    public Optional<Hold> tryLock(String name) {
        return provider.lock(new LockConfiguration(Instant.now(), name, atMost, atLeast))
                .map(lock -> lock::unlock);
    }
}
