package io.cassandrapmem;

import static com.tngtech.archunit.library.Architectures.layeredArchitecture;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.lang.ArchRule;
import com.tngtech.archunit.library.Architectures.LayeredArchitecture;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Builds the rule that a module's packages use only packages below them. */
public final class Layers {
    private Layers() {}

    /** All the classes of the jar or folder that has this one. */
    public static JavaClasses moduleOf(Class<?> member) {
        return new ClassFileImporter()
                .importUrl(member.getProtectionDomain().getCodeSource().getLocation());
    }

    /** Each level is a list of packages under {@code io.cassandrapmem}. Packages of one level may not use each other. */
    public static ArchRule fromTop(String... levels) {
        LayeredArchitecture rule = layeredArchitecture()
                .consideringOnlyDependenciesInLayers()
                .ensureAllClassesAreContainedInArchitecture();
        List<String> above = new ArrayList<>();
        for (String level : levels) {
            List<String> packages = Stream.of(level.split(" "))
                    .map(name -> name.isEmpty() ? "io.cassandrapmem" : "io.cassandrapmem." + name)
                    .toList();
            for (String name : packages) {
                var layer = rule.layer(name).definedBy(name).whereLayer(name);
                rule = above.isEmpty()
                        ? layer.mayNotBeAccessedByAnyLayer()
                        : layer.mayOnlyBeAccessedByLayers(above.toArray(String[]::new));
            }
            above.addAll(packages);
        }
        return rule;
    }
}
