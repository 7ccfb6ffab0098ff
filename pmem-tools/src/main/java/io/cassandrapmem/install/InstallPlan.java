package io.cassandrapmem.install;

import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Changes to files, in an order that leaves a node which starts or says why not, and what to tell the operator after. */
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

    /** The description is an imperative, and may go on for some lines. */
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
        advice.forEach(console::print);
    }
}
