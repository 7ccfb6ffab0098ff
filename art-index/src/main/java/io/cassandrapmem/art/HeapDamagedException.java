package io.cassandrapmem.art;

/**
 * Thrown when stored bytes differ from what was written, or cannot be read. No data from the damaged bytes has been
 * returned to the caller.
 */
public final class HeapDamagedException extends HeapException {
    private static final long serialVersionUID = 1;

    private final String damage;

    public HeapDamagedException(String place, String finding) {
        super(
                "Damage in " + place + ": " + finding
                        + ". `pmemtool check` lists all damage and `pmemtool export` saves"
                        + " what is readable; or restore the heap from a copy, or start empty and refill from replicas (`pmemtool reset`).");
        this.damage = "Damage in " + place + ": " + finding + ".";
    }

    /** Returns the message without its remedies, for use in a list of many findings. */
    public String damage() {
        return damage;
    }
}
