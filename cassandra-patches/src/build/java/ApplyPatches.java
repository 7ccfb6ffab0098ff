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
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Applies unified diffs to source files. Maven and {@code scripts/install} run it as a single-file program, on one
 * thread.
 *
 * <p>There is no fuzz: every line of a hunk must match. A hunk may match at a line other than the one that it states,
 * as happens when an earlier patch changes the same file, but it must then match in exactly one place.
 */
final class ApplyPatches {
    private static final Pattern HUNK_HEADER = Pattern.compile("@@ -\\d+(,\\d+|) \\+\\d+(,\\d+|) @@");
    private static final Pattern END_OF_HUNK = Pattern.compile("@@ |--- a/|diff ");

    private final List<Path> sourceRoots = new ArrayList<>();

    /** The current lines of each file that a patch has changed, by path relative to its source root. */
    private final Map<String, List<String>> patched = new TreeMap<>();

    private ApplyPatches() {}

    /**
     * Takes four arguments:
     *
     * <ol>
     *   <li>The original sources: a colon-separated list of jars and directories.
     *   <li>The patches: a colon-separated list of files and directories. A directory's patches apply in name order.
     *   <li>The directory to write the patched sources to.
     *   <li>The directory of the compiled classes, which is emptied whenever the patched sources change.
     * </ol>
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
            requireExactHunkHeaders(Files.readAllLines(patch));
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

    /** The diff library trusts the line counts in a hunk's header, and silently skips a hunk whose counts are wrong. */
    private static void requireExactHunkHeaders(List<String> patch) throws PatchFailedException {
        for (int start = 0; start < patch.size(); start++) {
            Matcher header = HUNK_HEADER.matcher(patch.get(start));
            if (!header.lookingAt()) {
                continue;
            }
            int before = 0;
            int after = 0;
            for (String line : patch.subList(start + 1, patch.size())) {
                if (END_OF_HUNK.matcher(line).lookingAt()) {
                    break;
                }
                before += line.startsWith("+") ? 0 : 1;
                after += line.startsWith("-") ? 0 : 1;
            }
            if (before != countOf(header.group(1)) || after != countOf(header.group(2))) {
                throw new PatchFailedException("the hunk at its line " + (start + 1) + " has " + before
                        + " original and " + after + " new lines, which is not what the hunk's header states");
            }
        }
    }

    /** A hunk's header omits a count of 1. */
    private static int countOf(String stated) {
        return stated.isEmpty() ? 1 : Integer.parseInt(stated.substring(1));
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

    /**
     * Returns the index of the line at which the hunk's original lines start: {@code expected} if they match there, or
     * else their only match. Returns -1 if they match nowhere, or in several other places.
     */
    private static int locate(List<String> hunk, List<String> lines, int expected) {
        int end = expected + hunk.size();
        if (expected >= 0 && end <= lines.size() && lines.subList(expected, end).equals(hunk)) {
            return expected;
        }
        int first = Collections.indexOfSubList(lines, hunk);
        return first == Collections.lastIndexOfSubList(lines, hunk) ? first : -1;
    }

    /**
     * Writes the patched sources. Changes no file if they are the same as in the previous build. Otherwise first
     * deletes all sources and classes of that build, so that no stale class stays in the overlay.
     */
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
