package io.cassandrapmem.art.sim;

import com.tngtech.archunit.core.domain.JavaAccess;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.tree.Tree;
import java.util.Comparator;
import java.util.List;

/** A line of production code that calls flush or sync. Tests disable it with {@link SimulatedMedium#suppress}. */
public record CallSite(String name, String className, int line) {
    /**
     * Returns all call sites in the heap and tree packages, ordered by name and then by line. They are read from the
     * class files, so that none can be forgotten.
     */
    public static List<CallSite> all() {
        return new ClassFileImporter()
                        .withImportOption(new ImportOption.DoNotIncludeTests())
                        .withImportOption(location -> !location.contains("-tests.jar"))
                        .importPackages(Heap.class.getPackageName(), Tree.class.getPackageName())
                        .stream()
                        .flatMap(type -> type.getAccessesFromSelf().stream())
                        .filter(call -> call.getTargetOwner().getPackageName().equals(Medium.class.getPackageName()))
                        .filter(call -> call.getName().matches("flush|sync"))
                        .map(CallSite::of)
                        .sorted(Comparator.comparing(CallSite::name).thenComparing(CallSite::line))
                        .toList();
    }

    public boolean isAt(StackWalker.StackFrame frame) {
        return frame.getClassName().equals(className) && frame.getLineNumber() == line;
    }

    private static CallSite of(JavaAccess<?> call) {
        return new CallSite(
                call.getOriginOwner().getSimpleName() + "." + call.getOrigin().getName() + " " + call.getName(),
                call.getOriginOwner().getName(),
                call.getLineNumber());
    }
}
