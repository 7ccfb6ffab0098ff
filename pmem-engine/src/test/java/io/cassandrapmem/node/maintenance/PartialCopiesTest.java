package io.cassandrapmem.node.maintenance;

import static org.assertj.core.api.Assertions.assertThat;

import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.SequenceBasedSSTableId;
import org.apache.cassandra.io.util.File;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class PartialCopiesTest {
    private final PartialCopies copies = new PartialCopies();
    private final Descriptor sstable = sstable(1);

    @BeforeAll
    static void loadTheSSTableFormats() {
        DatabaseDescriptor.clientInitialization(false);
    }

    @Test
    void anAttemptThatStopsSoonerLeavesTheShareOfTheEarlierOne() {
        copies.record(sstable, 7, 0.75);
        copies.record(sstable, 7, 0);

        assertThat(copies.missingShare(sstable, 7)).isEqualTo(0.25);
    }

    @Test
    void aShareCountsOnlyForItsOwnSSTableAndGeneration() {
        copies.record(sstable, 7, 0.75);

        assertThat(copies.missingShare(sstable, 8)).isEqualTo(1);
        assertThat(copies.missingShare(sstable(2), 7)).isEqualTo(1);
    }

    private static Descriptor sstable(int id) {
        return new Descriptor(new File("data"), "shop", "orders", new SequenceBasedSSTableId(id));
    }
}
