package io.cassandrapmem.install;

import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * A list of changes to files, and the advice to print after them. The changes are ordered so that, if a run stops after any
 * step, the node either starts or says why it cannot. Not thread-safe.
 */
final class InstallPlan {
    private final List<Step> steps = new ArrayList<>();
    private final List<String> advice = new ArrayList<>();

    interface Action {
        void run() throws IOException;
    }

    private static final class Step {
        final String description;
        final List<Path> needsWritable;
        final Action action;

        Step(String description, List<Path> needsWritable, Action action) {
            this.description = description;
            this.needsWritable = needsWritable;
            this.action = action;
        }
    }

    /** Adds a step. Its description is an imperative sentence, which may have several lines. */
    void add(String description, Action action, Path... needsWritable) {
        steps.add(new Step(description, List.of(needsWritable), action));
    }

    boolean isEmpty() {
        return steps.isEmpty();
    }

    void advise(String line) {
        advice.add(line);
    }

    void run(boolean dryRun, Console console) throws IOException {
        if (steps.isEmpty()) {
            console.print("There is nothing to change.");
            return;
        }
        for (Step step : steps) {
            for (Path path : step.needsWritable) {
                if (!dryRun && !Files.isWritable(path)) {
                    throw new Refusal(
                            "cannot write to " + path + ", so nothing was changed. Run as its owner, or with sudo.");
                }
            }
        }
        for (Step step : steps) {
            console.print("- " + step.description.stripTrailing().replace("\n", "\n    "));
            if (!dryRun) {
                step.action.run();
            }
        }
        console.print(dryRun ? "This was a dry run: nothing was changed." : "Done.");
        if (dryRun && !advice.isEmpty()) {
            console.print("A real run would end with this advice:");
        }
        advice.forEach(console::print);
    }
}
