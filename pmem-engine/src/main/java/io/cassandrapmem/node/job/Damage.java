package io.cassandrapmem.node.job;

import com.google.common.base.Throwables;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.storage.format.FormatException;
import java.util.Optional;

/** Recognises the failures that mean damaged bytes in a heap. */
public final class Damage {
    private Damage() {}

    public static boolean is(Throwable failure) {
        return failure instanceof HeapDamagedException || failure instanceof FormatException;
    }

    /** Returns the first exception in the failure's causal chain that means damaged bytes, if there is any. */
    public static Optional<Throwable> findIn(Throwable failure) {
        return Throwables.getCausalChain(failure).stream().filter(Damage::is).findFirst();
    }

    /** Returns a message that says where the damage is. It omits the remedies that apply only to a stopped node. */
    public static String describe(Throwable damage) {
        return damage instanceof HeapDamagedException
                ? ((HeapDamagedException) damage).damage()
                : String.valueOf(damage.getMessage());
    }
}
