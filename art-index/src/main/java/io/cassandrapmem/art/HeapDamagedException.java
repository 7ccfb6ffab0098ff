package io.cassandrapmem.art;

/** Stored bytes are not what was written. Nothing that was read from them has been returned. */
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

    /** The message without its remedies, for a list of many. */
    public String damage() {
        return damage;
    }
}
