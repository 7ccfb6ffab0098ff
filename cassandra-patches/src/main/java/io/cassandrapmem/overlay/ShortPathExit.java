package io.cassandrapmem.overlay;

import io.netty.util.concurrent.FastThreadLocal;
import org.jspecify.annotations.Nullable;

/**
 * Abandons the short path, on which the engine answers a request on its Netty event loop. Code that would otherwise
 * block the event loop throws this exception, the engine catches it, and the request takes Cassandra's ordinary path.
 *
 * <p>The only state is a thread-local flag that says whether the exception may be thrown. The exception has no stack
 * trace, because it is not an error.
 */
public final class ShortPathExit extends RuntimeException {

    private static final FastThreadLocal<Boolean> ALLOWED = new FastThreadLocal<>();

    private ShortPathExit() {
        super(null, null, false, false);
    }

    /**
     * Records whether the calling thread is on the short path, where this exception is caught. The engine sets the flag
     * before it tries a request, and clears the flag afterwards.
     */
    public static void setOnShortPath(boolean allowed) {
        ALLOWED.set(allowed);
    }

    /**
     * Returns whether the calling thread is on the short path, and so must not block. Called on any thread, from
     * {@code AuthCache.get} and from the eviction listener of the prepared statement cache in {@code QueryProcessor}.
     */
    public static boolean isOnShortPath() {
        return Boolean.TRUE.equals(ALLOWED.getIfExists());
    }

    /**
     * Returns a cached value, or abandons the short path if there is none, because loading the value could block.
     * Called from {@code AuthCache.get}, on the event loop, and only if {@link #isOnShortPath} is true.
     *
     * @param value the result of the cache lookup, or null for a miss
     */
    public static <V> V cachedOrExit(@Nullable V value) {
        if (value == null) {
            assert isOnShortPath() : "nothing catches the exit outside the short path";
            throw new ShortPathExit();
        }
        return value;
    }
}
