package io.cassandrapmem.install;

import io.cassandrapmem.cli.Refusal;
import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * A file of the user's that has, or is to get, a block of ours between two comment lines. Taking the block out gives
 * the file back byte for byte.
 */
final class MarkedFile {
    private static final String BEGIN = "# >>> cassandra-pmem";
    private static final String END = "# <<< cassandra-pmem";
    private static final String LINES = " *" + BEGIN + "(?s:.*?)" + END + "[^\\r\\n]*";
    /** Where the file had no last line break, the block has none either, and took the one before it. */
    private static final Pattern BLOCK = Pattern.compile("(?m:^)" + LINES + "\\r?\\n|(?:\\r?\\n)?" + LINES + "\\z");

    final Path path;
    final String text;
    private final Charset charset;
    private final UserFile file;

    MarkedFile(Path path, Charset charset) throws IOException {
        this.path = path;
        this.charset = charset;
        this.file = new UserFile(path);
        try {
            this.text = Files.readString(file.source(), charset);
        } catch (CharacterCodingException e) {
            throw new Refusal(path + " is not in " + charset + ". Save it in that encoding.", e);
        }
        if (withoutBlock().contains(BEGIN) || withoutBlock().contains(END)) {
            throw new Refusal(path + " should have one line '" + BEGIN + "' and one '" + END
                    + "' after it, or neither. Mend it by hand.");
        }
    }

    boolean hasBlock() {
        return BLOCK.matcher(text).find();
    }

    String withoutBlock() {
        return BLOCK.matcher(text).replaceFirst("");
    }

    /** With a block at the start of a line or at the end of the file. It must have none yet. */
    String withBlockAt(int offset, int indent, String content) {
        return insert(text, offset, indent, content);
    }

    /** With a block in the place of the one that it has, or else at its end. */
    String withBlock(String content) {
        Matcher old = BLOCK.matcher(text);
        return insert(withoutBlock(), old.find() ? old.start() : text.length(), 0, content);
    }

    private static String insert(String text, int offset, int indent, String content) {
        String lineBreak = text.contains("\r\n") ? "\r\n" : "\n";
        String block = (BEGIN + ": scripts/install --uninstall removes this block\n" + content + END)
                .lines()
                .map(line -> " ".repeat(indent) + line)
                .collect(Collectors.joining(lineBreak));
        boolean atLineStart = offset == 0 || text.charAt(offset - 1) == '\n';
        return text.substring(0, offset)
                + (atLineStart ? block + lineBreak : lineBreak + block)
                + text.substring(offset);
    }

    /** Plans to give the file this text, unless it has it. */
    void plan(InstallPlan plan, String description, String next) {
        if (!next.equals(text)) {
            file.planToHold(plan, description, next.getBytes(charset));
        }
    }
}
