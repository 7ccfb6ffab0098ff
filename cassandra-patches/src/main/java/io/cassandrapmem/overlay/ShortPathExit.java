package io.cassandrapmem.overlay;

import io.netty.util.concurrent.FastThreadLocal;
import org.jspecify.annotations.Nullable;

/** Ends a request's attempt at the short path, from code that would otherwise block its event loop. */
public final class ShortPathExit extends RuntimeException {

    private static final FastThreadLocal<Boolean> ALLOWED = new FastThreadLocal<>();

    private ShortPathExit() {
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
    public static <V> V unlessCached(@Nullable V value) {
        if (value == null) {
            throw new ShortPathExit();
        }
        return value;
    }
}
