package io.cassandrapmem.art;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.Architectures.layeredArchitecture;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import org.junit.jupiter.api.Test;

/** Keeps the module independent of Cassandra, and layered so that a simulated medium sees every store. */
class ArchitectureTest {
    private static final String ROOT = "io.cassandrapmem.art";
    private static final JavaClasses MODULE = new ClassFileImporter()
            .withImportOption(new ImportOption.DoNotIncludeTests())
            .importPackages(ROOT);

    @Test
    void dependenciesPointOneWay() {
        layeredArchitecture()
                .consideringOnlyDependenciesInLayers()
                .ensureAllClassesAreContainedInArchitecture()
                .layer("tree")
                .definedBy(ROOT + ".tree")
                .layer("heap")
                .definedBy(ROOT + ".heap")
                .layer("llpl")
                .definedBy(ROOT + ".llpl")
                .layer("medium")
                .definedBy(ROOT + ".medium")
                .layer("exceptions")
                .definedBy(ROOT)
                .whereLayer("tree")
                .mayOnlyAccessLayers("heap", "exceptions")
                .whereLayer("heap")
                .mayOnlyAccessLayers("medium", "exceptions")
                .whereLayer("llpl")
                .mayOnlyAccessLayers("medium", "exceptions")
                .whereLayer("medium")
                .mayOnlyAccessLayers("exceptions")
                .whereLayer("exceptions")
                .mayNotAccessAnyLayer()
                .check(MODULE);
    }

    @Test
    void llplAndNativeMemoryStayInOnePackage() {
        noClasses()
                .that()
                .resideOutsideOfPackage(ROOT + ".llpl")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage("com.intel.pmem..", "com.sun.jna..", "sun..", "jdk.internal..")
                .check(MODULE);
    }

    @Test
    void nothingDependsOnCassandraOrTheEngine() {
        classes()
                .should()
                .onlyDependOnClassesThat()
                .resideInAnyPackage(
                        ROOT + "..",
                        "java..",
                        "javax.annotation.concurrent",
                        "sun.misc",
                        "com.intel.pmem.llpl",
                        "com.sun.jna..",
                        "org.agrona.collections",
                        "org.jspecify..",
                        "org.slf4j")
                .check(MODULE);
    }
}
