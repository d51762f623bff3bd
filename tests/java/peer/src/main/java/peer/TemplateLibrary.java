package peer;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;

/** The hand-written lock: {@code setIfAbsent} with an expiry, and a checked delete. */
final class TemplateLibrary implements Library {
    private static final RedisScript<Long> UNLOCK = RedisScript.of(
            "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end return redis.call('DEL', KEYS[1])",
            Long.class);

    private final RedisTemplate<String, String> template;
    private final Duration ttl;

    TemplateLibrary(Settings settings) {
        template = settings.flag("bare") ? new RedisTemplate<>() : new StringRedisTemplate();
        template.setConnectionFactory(settings.springConnections());
        template.afterPropertiesSet();
        ttl = settings.millis("ttl");
    }

    @Override
    public Optional<Hold> tryLock(String name) {
        String token = UUID.randomUUID().toString();
        if (!template.opsForValue().setIfAbsent(name, token, ttl)) {
            return Optional.empty();
        }
        return Optional.of(() -> {
            if (template.execute(UNLOCK, List.of(name), token) == 0) {
                throw new IllegalStateException("the lock had expired");
            }
        });
    }
}
