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
 * A configuration file of the user's in which the installer keeps one block between two marker comments. Removing the
 * block restores the file byte for byte.
 */
final class MarkedFile {
    private static final String BEGIN = "# >>> cassandra-pmem";
    private static final String END = "# <<< cassandra-pmem";
    private static final String LINES = " *" + BEGIN + "(?s:.*?)" + END + "[^\\r\\n]*";
    /** If the file did not end in a line break, a block at its end starts with a line break and ends without one. */
    private static final String WHOLE_LINES = "(?m:^)" + LINES + "\\r?\\n|(?:\\r?\\n)?" + LINES + "\\z";
    /** A block between YAML's braces starts within a line, and ends with the indent of the rest of that line. */
    private static final String AFTER_BRACE = "(?<=\\{) " + BEGIN + "(?s:.*?)\\n( *)" + END + "[^\\r\\n]*\\r?\\n\\1?";

    private static final Pattern BLOCK = Pattern.compile(AFTER_BRACE + "|" + WHOLE_LINES);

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

    /** Returns the text with a block inserted at the start of a line or at the end of the file. The file must have no block yet. */
    String withBlockAt(int offset, int indent, String content) {
        assert !hasBlock() : path;
        return insert(text, offset, indent, content);
    }

    /** As {@link #withBlockAt}, for an offset just after an opening brace. */
    String withBlockAfterBrace(int offset, int indent, String content) {
        assert !hasBlock() && text.charAt(offset - 1) == '{' : path;
        return text.substring(0, offset) + " " + block(text, indent, content).stripLeading() + lineBreakOf(text)
                + " ".repeat(indent) + text.substring(offset);
    }

    /** Returns the text with a new block in place of the old block, or at the end if the file has no block. */
    String withBlock(String content) {
        Matcher old = BLOCK.matcher(text);
        return insert(withoutBlock(), old.find() ? old.start() : text.length(), 0, content);
    }

    private static String insert(String text, int offset, int indent, String content) {
        String lineBreak = lineBreakOf(text);
        String block = block(text, indent, content);
        boolean atLineStart = offset == 0 || text.charAt(offset - 1) == '\n';
        return text.substring(0, offset)
                + (atLineStart ? block + lineBreak : lineBreak + block)
                + text.substring(offset);
    }

    private static String block(String text, int indent, String content) {
        return (BEGIN + ": scripts/install --uninstall removes this block\n" + content + END)
                .lines()
                .map(line -> " ".repeat(indent) + line)
                .collect(Collectors.joining(lineBreakOf(text)));
    }

    private static String lineBreakOf(String text) {
        return text.contains("\r\n") ? "\r\n" : "\n";
    }

    /** Plans to write {@code next} to the file, unless the file already has that text. */
    void plan(InstallPlan plan, String description, String next) {
        if (!next.equals(text)) {
            file.planToHold(plan, description, next.getBytes(charset));
        }
    }
}
