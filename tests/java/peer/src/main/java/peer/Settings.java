package peer;

import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** The command line: {@code name=value} pairs. */
record Settings(Map<String, String> values) {
    static Settings parse(String[] arguments) {
        return new Settings(Arrays.stream(arguments)
                .map(argument -> argument.split("=", 2))
                .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1], (first, last) -> last)));
    }

    String text(String name) {
        return Objects.requireNonNull(values.get(name), "missing setting: " + name);
    }

    Optional<String> optional(String name) {
        return Optional.ofNullable(values.get(name));
    }

    boolean flag(String name) {
        return Boolean.parseBoolean(values.get(name));
    }

    Duration millis(String name) {
        return Duration.ofMillis(Long.parseLong(text(name)));
    }

    RedisConnectionFactory springConnections() {
        LettuceConnectionFactory factory =
                new LettuceConnectionFactory("127.0.0.1", Integer.parseInt(text("port")));
        factory.afterPropertiesSet();
        factory.start();
        return factory;
    }
}
