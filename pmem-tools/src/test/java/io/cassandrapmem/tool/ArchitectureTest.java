package io.cassandrapmem.tool;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;

import com.tngtech.archunit.core.domain.JavaClasses;
import io.cassandrapmem.Layers;
import org.junit.jupiter.api.Test;

/** Keeps the tools' packages in layers, and away from the classes that need a running node. */
class ArchitectureTest {
    private static final JavaClasses TOOLS = Layers.moduleOf(PmemTool.class);

    @Test
    void everyClassIsInALayerAndUsesOnlyLayersBelow() {
        Layers.fromTop("install", "tool", "local", "cli").check(TOOLS);
    }

    @Test
    void theToolsUseOnlyThreeClassesOfANode() {
        noClasses()
                .should()
                .dependOnClassesThat()
                .haveNameMatching("io\\.cassandrapmem\\.node\\.(?!lifecycle\\.(ControlMBean|HeapReset|StoppedNode)$).*")
                .check(TOOLS);
    }
}
