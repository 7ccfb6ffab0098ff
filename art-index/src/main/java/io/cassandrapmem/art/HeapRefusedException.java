package io.cassandrapmem.art;

import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Thrown when a heap may be intact but must not be opened by this caller: another process has it open, it belongs to
 * another witness, it has an unknown format, or its medium cannot give the requested durability.
 */
public final class HeapRefusedException extends HeapException {
    private static final long serialVersionUID = 1;

    private final @Nullable Long foreignHeapId;

    public HeapRefusedException(String message) {
        this(message, null);
    }

    public HeapRefusedException(String message, @Nullable Long foreignHeapId) {
        super(message);
        this.foreignHeapId = foreignHeapId;
    }

    /** Returns the id of the heap that was found, if the reason is that the witness does not record that heap. */
    public Optional<Long> foreignHeapId() {
        return Optional.ofNullable(foreignHeapId);
    }
}
