package io.cassandrapmem.node.lifecycle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.overlay.Overlay;
import java.util.Map;
import org.apache.cassandra.config.ParameterizedClass;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class StarterTest {
    @ParameterizedTest
    @ValueSource(strings = {"PmemMemtable", "io.cassandrapmem.PMemMemtable", "PersistentMemoryMemtable"})
    void aMistypedClassNameGetsTheRightOne(String typed) {
        assertThatThrownBy(() -> Starter.ours(Map.of("fast", new ParameterizedClass(typed))))
                .hasMessage("Memtable configuration 'fast': there is no class " + typed + ". Did you mean "
                        + Overlay.MEMTABLE_CLASS + "?");
    }

    @Test
    void otherMemtablesAreLeftToCassandra() {
        assertThat(Starter.ours(Map.of(
                        "fast",
                        new ParameterizedClass(Overlay.MEMTABLE_CLASS),
                        "trie",
                        new ParameterizedClass("TrieMemtable"))))
                .containsOnlyKeys("fast");
    }
}
