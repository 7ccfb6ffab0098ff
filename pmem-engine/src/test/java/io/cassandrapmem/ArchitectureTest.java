package io.cassandrapmem;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;

import com.tngtech.archunit.core.domain.JavaClasses;
import org.junit.jupiter.api.Test;

/** Keeps the engine's jar to what runs in a node, with its packages in layers. */
class ArchitectureTest {
    private static final JavaClasses ENGINE = Layers.moduleOf(PmemMemtable.class);

    @Test
    void everyClassIsInALayerAndUsesOnlyLayersBelow() {
        Layers.fromTop(
                        "",
                        "node node.lifecycle",
                        "node.operations node.metrics node.shortpath",
                        "node.shortpath.coordinator",
                        "node.shortpath.replica",
                        "node.tier",
                        "node.maintenance",
                        "node.table",
                        "node.index",
                        "node.disk",
                        "node.job",
                        "host storage storage.sstable",
                        "storage.store",
                        "storage.partition",
                        "storage.format",
                        "config")
                .check(ENGINE);
    }

    @Test
    void whatTheOfflineToolsUseNeedsNoRunningNode() {
        noClasses()
                .that()
                .resideInAnyPackage("io.cassandrapmem.storage..", "io.cassandrapmem.config", "io.cassandrapmem.host")
                .should()
                .dependOnClassesThat()
                .haveNameMatching(
                        "org\\.apache\\.cassandra\\.(db\\.(ColumnFamilyStore|Keyspace|SystemKeyspace)|schema\\.Schema"
                                + "|config\\.DatabaseDescriptor|(service|gms|net|db\\.(commitlog|compaction|lifecycle|memtable))\\..*)(\\$.*)?")
                .orShould()
                .dependOnClassesThat()
                .resideInAPackage("io.cassandrapmem.overlay")
                .check(ENGINE);
    }

    @Test
    void onlyTheTreeLibraryTouchesLlpl() {
        noClasses()
                .should()
                .dependOnClassesThat()
                .resideInAPackage("com.intel.pmem..")
                .check(ENGINE);
    }
}
