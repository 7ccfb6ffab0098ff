package io.cassandrapmem.node.lifecycle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.overlay.Hooks;
import java.util.Map;
import org.apache.cassandra.config.ParameterizedClass;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class EngineStarterTest {
    @ParameterizedTest
    @ValueSource(strings = {"PmemMemtable", "io.cassandrapmem.PMemMemtable", "PersistentMemoryMemtable"})
    void aMistypedClassNameGetsTheRightOne(String typed) {
        assertThatThrownBy(() -> EngineStarter.pmemConfigurations(Map.of("fast", new ParameterizedClass(typed))))
                .hasMessage("Memtable configuration 'fast': there is no class " + typed + ". Did you mean "
                        + Hooks.MEMTABLE_CLASS + "?");
    }

    @Test
    void otherMemtablesAreLeftToCassandra() {
        assertThat(EngineStarter.pmemConfigurations(Map.of(
                        "fast",
                        new ParameterizedClass(Hooks.MEMTABLE_CLASS),
                        "trie",
                        new ParameterizedClass("TrieMemtable"))))
                .containsOnlyKeys("fast");
    }
}
