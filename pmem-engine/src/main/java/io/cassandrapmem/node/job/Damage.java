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

    /** The damage among a failure and its causes. */
    public static Optional<Throwable> behind(Throwable failure) {
        return Throwables.getCausalChain(failure).stream().filter(Damage::is).findFirst();
    }

    /** Says where the damage is, without the remedies for a stopped node. */
    public static String describe(Throwable damage) {
        return damage instanceof HeapDamagedException
                ? ((HeapDamagedException) damage).damage()
                : String.valueOf(damage.getMessage());
    }
}
