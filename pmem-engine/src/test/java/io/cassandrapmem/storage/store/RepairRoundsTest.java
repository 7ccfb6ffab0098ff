package io.cassandrapmem.storage.store;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Streams;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class RepairRoundsTest {
    private static final int PARTITIONS = 200;
    private static final Token LOWEST = PlainTable.METADATA.partitioner.getMinimumToken();

    @AutoClose
    private final SimulatedStore simulated = new SimulatedStore(MediumKind.DAX);

    private final PlainTable table = new PlainTable(simulated.store(), new FakeClock());

    /** Repairs of random ranges overlap, fail, finish out of order and race writes. */
    @Test
    void aPartitionIsRepairedExactlyIfARepairThatBeganAfterItsLastWriteHasSucceeded() {
        Random random = new Random(1);
        Generation generation = table.generation();
        Map<DecoratedKey, Integer> writtenAt = new HashMap<>();
        Set<DecoratedKey> repaired = new HashSet<>();
        List<Runnable> underWay = new ArrayList<>();
        for (int step = 0; step < 1500; step++) {
            int now = step;
            if (random.nextInt(20) > 1) {
                int partition = random.nextInt(PARTITIONS);
                table.insert(partition, IntStream.of(0));
                writtenAt.put(PlainTable.key(partition), now);
                repaired.remove(PlainTable.key(partition));
            } else if (underWay.isEmpty() || random.nextBoolean()) {
                Range<Token> range = new Range<>(token(random), token(random));
                long round = generation.endRound();
                underWay.add(() -> {
                    generation.markRepaired(KeyRange.of(List.of(range)), round);
                    writtenAt.keySet().stream()
                            .filter(key -> writtenAt.get(key) < now && range.contains(key.getToken()))
                            .forEach(repaired::add);
                });
            } else {
                underWay.remove(random.nextInt(underWay.size())).run();
                assertThat(repairedIn(generation)).isEqualTo(repaired);
            }
        }

        simulated.loseAndRegainPower();
        assertThat(repairedIn(simulated.store().generations().get(0)))
                .isNotEmpty()
                .isEqualTo(repaired);
    }

    private static Token token(Random random) {
        return random.nextInt(5) == 0
                ? LOWEST
                : PlainTable.key(random.nextInt(PARTITIONS)).getToken();
    }

    private static Set<DecoratedKey> repairedIn(Generation generation) {
        return Streams.stream(generation.scan(KeyRange.ALL))
                .filter(StoredPartition::isRepaired)
                .map(StoredPartition::partitionKey)
                .collect(Collectors.toSet());
    }
}
