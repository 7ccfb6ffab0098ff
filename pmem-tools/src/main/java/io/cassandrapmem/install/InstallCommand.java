package io.cassandrapmem.install;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.cli.Arguments;
import io.cassandrapmem.cli.Command;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.HeapParameters;
import io.cassandrapmem.cli.Refusal;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import org.apache.cassandra.exceptions.ConfigurationException;

/** Reads the command line, has the steps planned, and takes them. */
public final class InstallCommand {
    private InstallCommand() {}

    public static void main(String[] args) {
        System.exit(Command.exitStatusOf(() -> {
            run(new Console(System.out, System.err), args);
            return 0;
        }));
    }

    static void run(Console console, String... args) throws IOException {
        Arguments arguments = new Arguments(args);
        boolean dryRun = arguments.takeFlag("--dry-run");
        boolean uninstall = arguments.takeFlag("--uninstall");
        HeapParameters parameters = new HeapParameters();
        parameters.update(arguments);
        Optional<Path> sources = arguments.takePath("--sources");
        Optional<Path> conf = arguments.takePath("--conf");
        Optional<Path> yaml = arguments.takePath("--yaml");
        CassandraHome home = new CassandraHome(
                Arguments.path(arguments.takeOperands("CASSANDRA_HOME").get(0)), conf, yaml);
        if (uninstall && (sources.isPresent() || !parameters.given().isEmpty())) {
            throw new Refusal("--uninstall takes neither --pmem nor --sources. See --help.");
        }
        console.print("Found " + home + ".");

        InstallPlan recovery = new InstallPlan();
        new UserFile(home.environment).planToRecover(recovery);
        new UserFile(home.yaml).planToRecover(recovery);
        new EngineFolder(home).planToRecover(recovery);
        if (!recovery.isEmpty()) {
            recovery.run(dryRun, console);
        }

        Path scratch = Files.createTempDirectory("cassandra-pmem-install");
        try {
            InstallPlan plan = uninstall
                    ? Uninstallation.plan(home, console)
                    : Installation.plan(home, parameters, new EngineJars(home, sources, scratch, console).gather());
            plan.run(dryRun, console);
        } catch (HeapException | ConfigurationException e) {
            throw new Refusal(String.valueOf(e.getMessage()), e);
        } finally {
            MoreFiles.deleteRecursively(scratch, RecursiveDeleteOption.ALLOW_INSECURE);
        }
    }
}
