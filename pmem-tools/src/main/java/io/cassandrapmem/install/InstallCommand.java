package io.cassandrapmem.install;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.HeapParameters;
import io.cassandrapmem.cli.HelpOption;
import io.cassandrapmem.cli.KeyValue;
import io.cassandrapmem.cli.Program;
import io.cassandrapmem.cli.Refusal;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The program behind {@code scripts/install}. It first finishes or undoes a run that was cut off, and then plans and runs its own changes. */
@Command(
        name = "scripts/install",
        sortOptions = false,
        description = {
            "Adds the engine to an existing Cassandra 5.0. The change takes effect when the node is next started.",
            "Run the command again after an upgrade of Cassandra or of the engine. It keeps your settings."
        })
public final class InstallCommand implements Action {
    @Parameters(
            paramLabel = "CASSANDRA_HOME",
            description = "The folder of Cassandra's tarball, or /usr/share/cassandra for a package.")
    Path root;

    @Option(
            names = "--pmem",
            paramLabel = "KEY=VALUE",
            description = "An engine parameter (default: size=4GiB, in Cassandra's first data directory). Repeatable.")
    List<KeyValue> givenParameters = new ArrayList<>();

    @Option(
            names = "--unchecked",
            description =
                    "Does not look at the heap's directory, because the node will run elsewhere, as from an image.")
    boolean unchecked;

    @Option(names = "--dry-run", description = "Prints the changes, and makes none.")
    boolean dryRun;

    @Option(
            names = "--uninstall",
            description = "Takes the engine out again. Refused while the node runs, or a heap holds rows.")
    boolean uninstall;

    @Option(
            names = "--conf",
            paramLabel = "DIRECTORY",
            description = "Where cassandra-env.sh and cassandra.yaml are, if not where Cassandra's scripts look.")
    Optional<Path> conf = Optional.empty();

    @Option(
            names = "--yaml",
            paramLabel = "FILE",
            description = "The node's cassandra.yaml, if it has another name or place.")
    Optional<Path> yaml = Optional.empty();

    @Option(
            names = "--sources",
            paramLabel = "FILE",
            description = "cassandra-all-VERSION-sources.jar, for a rebuild without Maven.")
    Optional<Path> sources = Optional.empty();

    @Mixin
    HelpOption help;

    public static void main(String[] args) {
        Program.runAndExit(new InstallCommand(), args);
    }

    @Override
    public void run(Console console) throws IOException {
        HeapParameters parameters = new HeapParameters();
        parameters.update(givenParameters);
        CassandraHome home = new CassandraHome(root, conf, yaml);
        if (uninstall && (sources.isPresent() || !parameters.given().isEmpty())) {
            throw new Refusal("--uninstall takes neither --pmem nor --sources. See --help.");
        }
        console.print("Found " + home + ".");

        InstallPlan recovery = new InstallPlan();
        for (Path script : home.classPathScripts()) {
            new UserFile(script).planToRecover(recovery);
        }
        new UserFile(home.yaml).planToRecover(recovery);
        new EngineFolder(home).planToRecover(recovery);
        if (!recovery.isEmpty()) {
            recovery.run(dryRun, console);
        }

        Path scratch = Files.createTempDirectory("cassandra-pmem-install");
        try {
            InstallPlan plan = uninstall
                    ? Uninstallation.plan(home, console)
                    : Installation.plan(
                            home, parameters, !unchecked, new EngineJars(home, sources, scratch, console).gather());
            plan.run(dryRun, console);
        } finally {
            MoreFiles.deleteRecursively(scratch, RecursiveDeleteOption.ALLOW_INSECURE);
        }
    }
}
