package peer;

import java.time.Duration;
import java.util.Optional;

/** One Java lock library, used as an application would use it. */
interface Library {
    /** A held lock. Only the thread that took it may use it. */
    interface Hold {
        void unlock();

        /** The fencing token, or 0 if the library has none. */
        default long fence() {
            return 0;
        }
    }

    Optional<Hold> tryLock(String name);

    /** For libraries that cannot wait, the loop that their users write. */
    default Hold lock(String name) throws InterruptedException {
        while (true) {
            Optional<Hold> hold = tryLock(name);
            if (hold.isPresent()) {
                return hold.get();
            }
            Thread.sleep(20);
        }
    }

    /** Locks for a fixed time, with no renewal. */
    default Hold lease(String name, Duration lease) {
        throw new UnsupportedOperationException("this library has no fixed lease");
    }
}
