package bench;

import java.util.List;
import java.util.concurrent.locks.Lock;
import java.util.function.Function;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisNode;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.integration.redis.util.RedisLockRegistry;
import org.springframework.integration.redis.util.RedisLockRegistry.RedisLockType;

/** One library's client, with its default settings. */
record Client(Function<String, Lock> locks, Runnable close) {
    static Client connect(String contender, boolean cluster, List<String> addresses) {
        return switch (contender) {
            case "redisson" -> redisson(false, cluster, addresses);
            case "redisson-fair" -> redisson(true, cluster, addresses);
            case "spring-spin" -> spring(RedisLockType.SPIN_LOCK, cluster, addresses);
            case "spring-pubsub" -> spring(RedisLockType.PUB_SUB_LOCK, cluster, addresses);
            default -> throw new IllegalArgumentException("unknown contender " + contender);
        };
    }

    private static Client redisson(boolean fair, boolean cluster, List<String> addresses) {
        Config config = new Config();
        String[] urls = addresses.stream().map(address -> "redis://" + address).toArray(String[]::new);
        if (cluster) {
            config.useClusterServers().addNodeAddress(urls);
        } else {
            config.useSingleServer().setAddress(urls[0]);
        }
        RedissonClient redisson = Redisson.create(config);
        return new Client(fair ? redisson::getFairLock : redisson::getLock, redisson::shutdown);
    }

    private static Client spring(RedisLockType type, boolean cluster, List<String> addresses) {
        RedisNode first = RedisNode.fromString(addresses.get(0));
        LettuceConnectionFactory factory = cluster
                ? new LettuceConnectionFactory(new RedisClusterConfiguration(addresses))
                : new LettuceConnectionFactory(first.getHost(), first.getPort());
        factory.afterPropertiesSet();
        RedisLockRegistry registry = new RedisLockRegistry(factory, "registry");
        registry.setRedisLockType(type);
        return new Client(registry::obtain, () -> {
            registry.destroy();
            factory.destroy();
        });
    }
}
