package io.cassandrapmem.tool;

import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.config.UserInput;
import io.cassandrapmem.local.LocalNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Raises the size of a running node's heap. */
@Command(name = "resize", description = "Raises the size of a running node's heap.")
final class ResizeCommand implements Action {
    @Mixin
    NodeAddress address;

    @Option(
            names = "--configuration",
            paramLabel = "NAME",
            description = "The heap's memtable configuration, if the node has several.")
    Optional<String> configuration = Optional.empty();

    /** A size that is typed with a space, as in {@code 64 GiB}, is two words. */
    @Parameters(paramLabel = "SIZE", arity = "1..2", hideParamSyntax = true, description = "The new size, as in 64GiB.")
    List<String> words = new ArrayList<>();

    @Override
    public void run(Console console) throws IOException {
        String typed = UserInput.value(String.join(" ", words));
        long sizeBytes = Sizes.parse(typed)
                .orElseThrow(
                        () -> new Refusal("'" + typed + "' is not a size. Write a number and a unit, as in 64GiB."));
        String size = Sizes.formatExactly(sizeBytes);
        try (RunningNode node = address.connect()) {
            String heap = choose(node.control.getHeapFigures().stream()
                    .map(figures -> String.valueOf(figures.get("name")))
                    .collect(Collectors.toList()));
            long usableBytes = node.control.resize(heap, sizeBytes);
            console.print(
                    "The heap " + heap + " has the size " + size + ", and can hold " + Sizes.format(usableBytes) + ".");
            boolean isRemembered =
                    address.root.isPresent() && new LocalNode(address.root.get()).rememberSize(heap, size);
            if (!isRemembered) {
                console.print(
                        "Set `size: " + size + "` in cassandra.yaml too, or the next start returns to the size there.");
            }
        }
    }

    private String choose(List<String> heaps) {
        if (configuration.isPresent() ? heaps.contains(configuration.get()) : heaps.size() == 1) {
            return configuration.orElse(heaps.get(0));
        }
        throw new Refusal(
                heaps.isEmpty()
                        ? "the node has no heap."
                        : "name one of the node's heaps with --configuration: " + String.join(", ", heaps) + ".");
    }
}
