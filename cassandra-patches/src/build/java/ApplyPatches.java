import com.github.difflib.patch.AbstractDelta;
import com.github.difflib.patch.PatchFailedException;
import com.github.difflib.unifieddiff.UnifiedDiffFile;
import com.github.difflib.unifieddiff.UnifiedDiffReader;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Applies unified diffs to source files. Maven and {@code scripts/install} run it as a single-file program.
 *
 * <p>There is no fuzz: every line of a hunk must match. A hunk may have moved, as it does when an earlier patch
 * changes the same file, provided that it then matches in exactly one place.
 */
final class ApplyPatches {
    private final List<Path> sourceRoots = new ArrayList<>();
    private final Map<String, List<String>> patched = new TreeMap<>();

    private ApplyPatches() {}

    /**
     * Takes the sources, the patches, the directory for patched sources, and that of their classes. The first two are
     * lists with colons: of jars and directories, and of files and directories, whose patches apply in name order.
     */
    public static void main(String[] args) throws IOException {
        ApplyPatches build = new ApplyPatches();
        for (String sources : args[0].split(":")) {
            Path root = Path.of(sources);
            build.sourceRoots.add(
                    Files.isDirectory(root)
                            ? root
                            : FileSystems.newFileSystem(root, (ClassLoader) null)
                                    .getPath(""));
        }
        for (String patches : args[1].split(":")) {
            filesUnder(Path.of(patches)).stream()
                    .filter(file -> file.toString().endsWith(".patch"))
                    .forEach(build::applyOrExit);
        }
        build.publish(Path.of(args[2]), Path.of(args[3]));
    }

    private void applyOrExit(Path patch) {
        try (InputStream diff = Files.newInputStream(patch)) {
            List<UnifiedDiffFile> files =
                    UnifiedDiffReader.parseUnifiedDiff(diff).getFiles();
            if (files.isEmpty()) {
                throw new PatchFailedException("it holds no unified diff");
            }
            for (UnifiedDiffFile file : files) {
                apply(file);
            }
        } catch (IOException | PatchFailedException e) {
            System.err.println("[ERROR] Cannot apply " + patch.getFileName() + ": " + e.getMessage());
            System.exit(1);
        }
    }

    private void apply(UnifiedDiffFile file) throws IOException, PatchFailedException {
        String name = String.valueOf(file.getFromFile());
        Path original = sourceRoots.stream()
                .map(root -> root.resolve(name))
                .filter(Files::isRegularFile)
                .findFirst()
                .orElseThrow(() -> new PatchFailedException("the sources have no " + name));
        if (!patched.containsKey(name)) {
            patched.put(name, new ArrayList<>(Files.readAllLines(original)));
        }
        List<String> lines = patched.get(name);
        int shift = 0;
        for (AbstractDelta<String> hunk : file.getPatch().getDeltas()) {
            List<String> before = hunk.getSource().getLines();
            List<String> after = hunk.getTarget().getLines();
            int stated = hunk.getSource().getPosition();
            int found = locate(before, lines, stated + shift);
            if (found < 0) {
                throw new PatchFailedException(
                        "the hunk at line " + (stated + 1) + " matches " + name + " in no place, or in several");
            }
            lines.subList(found, found + before.size()).clear();
            lines.addAll(found, after);
            shift = found - stated + after.size() - before.size();
        }
    }

    private static int locate(List<String> hunk, List<String> lines, int expected) {
        int end = expected + hunk.size();
        if (expected >= 0 && end <= lines.size() && lines.subList(expected, end).equals(hunk)) {
            return expected;
        }
        int first = Collections.indexOfSubList(lines, hunk);
        return first == Collections.lastIndexOfSubList(lines, hunk) ? first : -1;
    }

    /** Touches nothing if the result is that of the last build; otherwise no source or class of that build stays. */
    private void publish(Path sources, Path classes) throws IOException {
        Map<String, List<String>> previous = new TreeMap<>();
        for (Path file : filesUnder(sources)) {
            previous.put(sources.relativize(file).toString(), Files.readAllLines(file));
        }
        if (previous.equals(patched)) {
            return;
        }
        for (Path directory : List.of(classes, sources)) {
            for (Path file : filesUnder(directory)) {
                Files.delete(file);
            }
        }
        for (Map.Entry<String, List<String>> entry : patched.entrySet()) {
            Path file = sources.resolve(entry.getKey());
            Files.createDirectories(file.getParent());
            Files.write(file, entry.getValue());
        }
    }

    private static List<Path> filesUnder(Path directory) throws IOException {
        if (!Files.exists(directory)) {
            return List.of();
        }
        try (Stream<Path> paths = Files.walk(directory)) {
            return paths.filter(Files::isRegularFile).sorted().collect(Collectors.toList());
        }
    }
}
