package io.cassandrapmem.art.sim;

import com.tngtech.archunit.core.domain.JavaAccess;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.tree.Tree;
import java.util.Comparator;
import java.util.List;

/** A line of the product that flushes or syncs, for {@link SimulatedMedium#suppress}. */
public record CallSite(String name, String className, int line) {
    /** Read from the class files, so that none can be forgotten. In the order of their names, then of their lines. */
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
