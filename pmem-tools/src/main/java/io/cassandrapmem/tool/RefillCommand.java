package io.cassandrapmem.tool;

import com.google.common.util.concurrent.Uninterruptibles;
import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.local.LocalNode;
import io.cassandrapmem.node.lifecycle.ControlMBean;
import io.cassandrapmem.node.lifecycle.HeapReset;
import java.io.IOException;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** Starts a node's refill, and follows it to its end. */
@Command(
        name = "refill",
        description = {
            "Brings a node that has lost its heap back: repairs the heap's tables from their replicas, and joins the ring.",
            "With --dir, a stopped node is first started, and its heap is reset if it is lost. Start any other node yourself, with "
                    + HeapReset.UNATTENDED + "."
        })
final class RefillCommand implements Action {
    private static final Duration POLL = Duration.ofMillis(250);
    /** Long enough for a node that has just started to see its peers. */
    private static final Duration PATIENCE = Duration.ofMinutes(1);

    @Mixin
    NodeAddress address;

    @Override
    public void run(Console console) throws IOException {
        if (address.root.isPresent()) {
            LocalNode local = new LocalNode(address.root.get());
            if (!local.isRunning()) {
                console.note("Starting the node in " + local.root());
                local.startWith(HeapReset.UNATTENDED);
            }
        }
        try (RunningNode node = address.connect()) {
            if (node.control.beginRefill()) {
                follow(node.control, console);
            }
            console.print("The node is in the ring, and no refill is due.");
        }
    }

    private static void follow(ControlMBean control, Console console) {
        String shown = "";
        long soundAtNanos = System.nanoTime();
        while (control.getHeapFigures().stream().anyMatch(heap -> Objects.equals(heap.get("awaits_refill"), true))
                || control.getJobFigures().stream().anyMatch(job -> isRefill(job.get("kind")))) {
            Optional<String> problem = control.getJobFigures().stream()
                    .filter(job -> isRefill(job.get("kind")) && !Objects.equals(job.get("state"), "running"))
                    .map(job -> (String) job.get("problem"))
                    .filter(Objects::nonNull)
                    .findAny();
            if (problem.isEmpty()) {
                soundAtNanos = System.nanoTime();
            } else if (System.nanoTime() - soundAtNanos > PATIENCE.toNanos()) {
                throw new Refusal("the refill is held up, and the node keeps trying: " + problem.get());
            }
            String state = problem.map(cause -> "Held up: " + cause).orElse("Repairing");
            if (!state.equals(shown)) {
                console.note(state);
                shown = state;
            }
            Uninterruptibles.sleepUninterruptibly(POLL);
        }
    }

    private static boolean isRefill(@Nullable Object kind) {
        return Objects.equals(kind, "refill");
    }
}
