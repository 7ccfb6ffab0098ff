package io.cassandrapmem;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
    private static final JavaClasses ENGINE = new ClassFileImporter()
            .importUrl(PmemMemtable.class.getProtectionDomain().getCodeSource().getLocation());

    private static final String[] WITHOUT_A_NODE = {
        "io.cassandrapmem.format", "io.cassandrapmem.partition", "io.cassandrapmem.store", "io.cassandrapmem.config"
    };

    @Test
    void packagesDependOneWay() {
        slices().matching("io.(**)").should().beFreeOfCycles().check(ENGINE);
    }

    @Test
    void whatTheOfflineToolUsesNeedsNoRunningNode() {
        noClasses()
                .that()
                .resideInAnyPackage(WITHOUT_A_NODE)
                .should()
                .dependOnClassesThat()
                .haveNameMatching(
                        "org\\.apache\\.cassandra\\.(db\\.(ColumnFamilyStore|Keyspace|SystemKeyspace)|schema\\.Schema"
                                + "|config\\.DatabaseDescriptor|(service|gms|net|db\\.(commitlog|compaction|lifecycle|memtable))\\..*)(\\$.*)?")
                .check(ENGINE);
    }

    @Test
    void theLowerPackagesKnowNoOthers() {
        noClasses()
                .that()
                .resideInAnyPackage(WITHOUT_A_NODE)
                .should()
                .dependOnClassesThat()
                .haveNameMatching("io\\.cassandrapmem\\.(?!(art|format|partition|store|config)\\.).*")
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
