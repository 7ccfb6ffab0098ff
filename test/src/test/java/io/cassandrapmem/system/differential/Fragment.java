package io.cassandrapmem.system.differential;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A piece of CQL with the values of its bind markers. Values are sent as raw bytes, so no driver codec changes them.
 */
record Fragment(String text, List<ByteBuffer> values) {
    static final Fragment NONE = cql("");

    private static final Pattern BATCH = Pattern.compile("BEGIN \\w* ?BATCH (.*); APPLY BATCH");

    /**
     * Replaces each {@code %s} with a part. A buffer or null becomes a bind marker, a fragment is inserted with its
     * values, and any other part is inserted as text.
     */
    static Fragment cql(String format, Object... parts) {
        List<ByteBuffer> values = new ArrayList<>();
        Object[] texts = new Object[parts.length];
        for (int i = 0; i < parts.length; i++) {
            if (parts[i] instanceof Fragment fragment) {
                texts[i] = fragment.text;
                values.addAll(fragment.values);
            } else if (parts[i] == null || parts[i] instanceof ByteBuffer) {
                texts[i] = "?";
                values.add((ByteBuffer) parts[i]);
            } else {
                texts[i] = parts[i];
            }
        }
        return new Fragment(format.formatted(texts), values);
    }

    static Fragment join(String separator, List<?> parts) {
        return cql(String.join(separator, Collections.nCopies(parts.size(), "%s")), parts.toArray());
    }

    static Fragment commas(List<?> parts) {
        return join(", ", parts);
    }

    static Fragment where(List<Fragment> relations) {
        return relations.isEmpty() ? NONE : cql(" WHERE %s", join(" AND ", relations));
    }

    /** Returns the statements if this is a whole batch, and otherwise an empty list. No value may be a literal. */
    List<Fragment> statementsOfBatch() {
        Matcher batch = BATCH.matcher(text);
        List<Fragment> statements = new ArrayList<>();
        int firstValue = 0;
        for (String statement : batch.matches() ? batch.group(1).split("; ") : new String[0]) {
            int markers = (int) statement.chars().filter(c -> c == '?').count();
            statements.add(new Fragment(statement, values.subList(firstValue, firstValue + markers)));
            firstValue += markers;
        }
        return statements;
    }

    @Override
    public String toString() {
        return values.isEmpty() ? text : text + " <- " + Bytes.show(values);
    }
}
