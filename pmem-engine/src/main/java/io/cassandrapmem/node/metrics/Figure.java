package io.cassandrapmem.node.metrics;

import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.BooleanType;
import org.apache.cassandra.db.marshal.DoubleType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.LongType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.jspecify.annotations.Nullable;

/**
 * One named value that is reported for a subject: a heap, a table or a job. The name is part of the public interface,
 * and must not change. Immutable.
 */
final class Figure<T> {
    final String name;
    final AbstractType<?> type;
    private final Function<T, ?> reading;

    private Figure(String name, AbstractType<?> type, Function<T, ?> reading) {
        this.name = name;
        this.type = type;
        this.reading = reading;
    }

    static <T> Figure<T> text(String name, Function<T, @Nullable String> reading) {
        return new Figure<>(name, UTF8Type.instance, reading);
    }

    static <T> Figure<T> bigint(String name, Function<T, @Nullable Long> reading) {
        return new Figure<>(name, LongType.instance, reading);
    }

    static <T> Figure<T> integer(String name, Function<T, Integer> reading) {
        return new Figure<>(name, Int32Type.instance, reading);
    }

    static <T> Figure<T> ratio(String name, Function<T, @Nullable Double> reading) {
        return new Figure<>(name, DoubleType.instance, reading);
    }

    static <T> Figure<T> flag(String name, Function<T, Boolean> reading) {
        return new Figure<>(name, BooleanType.instance, reading);
    }

    /** Returns the figure's current value for the subject, or null if it has no value at present. */
    @Nullable
    Object of(T subject) {
        return reading.apply(subject);
    }

    boolean isText() {
        return type.equals(UTF8Type.instance);
    }

    /**
     * Returns one map for each subject, from figure name to value. Uses only JDK types, which any JMX client can read.
     */
    static <T> List<Map<String, @Nullable Object>> readAll(List<Figure<T>> figures, Collection<T> subjects) {
        List<Map<String, @Nullable Object>> rows = new ArrayList<>();
        for (T subject : subjects) {
            Map<String, @Nullable Object> row = new LinkedHashMap<>();
            figures.forEach(figure -> row.put(figure.name, figure.of(subject)));
            rows.add(row);
        }
        return rows;
    }
}
