package io.cassandrapmem.storage.store;

import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Output;
import io.cassandrapmem.storage.partition.Coverage;
import java.util.List;

/**
 * What a generation is to its table. The role is stored in the catalogue, so that a change of {@code cassandra.yaml}
 * cannot make the only copy of some rows pass for a copy that may be dropped. Immutable.
 */
public abstract class Role {
    /** The generation is the only copy of its rows. */
    public static final Role SOLE = new Role() {
        @Override
        int flag() {
            return 0;
        }

        @Override
        void write(Output out) {}

        @Override
        public String toString() {
            return "only copy";
        }
    };

    static final int DELTA_FLAG = 0x04;
    static final int HOT_FLAG = 0x08;

    /** A coverage is stored as its position in this list. */
    private static final List<Coverage> COVERAGES = List.of(Coverage.PARTIAL, Coverage.LOADING, Coverage.WHOLE);

    private Role() {}

    /** Returns the role's bit among the flags of a catalogue entry. */
    abstract int flag();

    abstract void write(Output out);

    static Role read(int flags, Input in) {
        switch (flags & (DELTA_FLAG | HOT_FLAG)) {
            case 0:
                return SOLE;
            case DELTA_FLAG:
                return new Delta(in.readLong(), (int) in.readUnsignedVInt());
            case HOT_FLAG:
                int coverage = in.readByte();
                if (coverage < 0 || coverage >= COVERAGES.size()) {
                    throw new FormatException("A hot copy has the unknown state " + coverage + ".");
                }
                return new Hot(COVERAGES.get(coverage), in.readLong());
            default:
                throw new FormatException("An entry of the catalogue is both a delta and a hot copy.");
        }
    }

    /** The generation holds writes that are in Cassandra's commit log, and not yet in an SSTable. */
    public static final class Delta extends Role {
        /** With {@link #logOffset}, the position of one of the writes in the commit log; -1 if none was logged. */
        public final long logSegment;

        public final int logOffset;

        public Delta(long logSegment, int logOffset) {
            this.logSegment = logSegment;
            this.logOffset = logOffset;
        }

        @Override
        int flag() {
            return DELTA_FLAG;
        }

        @Override
        void write(Output out) {
            out.writeLong(logSegment);
            out.writeUnsignedVInt(logOffset);
        }

        @Override
        public String toString() {
            return "delta";
        }
    }

    /** The generation holds {@link HotEntries}. */
    public static final class Hot extends Role {
        public final Coverage coverage;

        /** Identifies the SSTables that the entries reflect. */
        public final long fingerprint;

        Hot(Coverage coverage, long fingerprint) {
            this.coverage = coverage;
            this.fingerprint = fingerprint;
        }

        @Override
        int flag() {
            return HOT_FLAG;
        }

        @Override
        void write(Output out) {
            out.writeByte(COVERAGES.indexOf(coverage));
            out.writeLong(fingerprint);
        }

        @Override
        public String toString() {
            return "hot copy, " + coverage;
        }
    }
}
