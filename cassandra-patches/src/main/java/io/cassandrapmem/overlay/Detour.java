package io.cassandrapmem.overlay;

import com.github.benmanes.caffeine.cache.Cache;
import io.netty.util.concurrent.FastThreadLocal;
import org.jspecify.annotations.Nullable;

/** Ends a request's attempt at the short path, from code that would otherwise block its event loop. */
public final class Detour extends RuntimeException {
    private static final Detour INSTANCE = new Detour();
    private static final FastThreadLocal<Boolean> ALLOWED = new FastThreadLocal<>();

    private Detour() {
        super(null, null, false, false);
    }

    /** Says whether this thread is on the short path, where a detour is caught. */
    public static void allow(boolean allowed) {
        ALLOWED.set(allowed);
    }

    public static boolean isAllowed() {
        return Boolean.TRUE.equals(ALLOWED.getIfExists());
    }

    /** Returns what a cache has at hand, and takes the detour if that would have to be loaded. */
    public static <K, V> V unlessCached(@Nullable Cache<K, V> cache, K key) {
        V value = cache == null ? null : cache.getIfPresent(key);
        if (value == null) {
            throw INSTANCE;
        }
        return value;
    }
}
