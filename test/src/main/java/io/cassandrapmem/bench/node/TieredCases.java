package io.cassandrapmem.bench.node;

import static io.cassandrapmem.bench.node.Contender.ENGINE;
import static io.cassandrapmem.bench.node.Contender.STOCK;
import static io.cassandrapmem.bench.node.Contender.TIERED;
import static io.cassandrapmem.bench.node.Site.KEYSPACE;

import io.cassandrapmem.bench.client.Load;
import io.cassandrapmem.bench.client.Request;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.function.IntSupplier;
import java.util.stream.IntStream;

/** The cases on one node for a table with {@code disk_copy: true}. */
record TieredCases(Site site, Meter meter, Pace pace, Report report) {
    private static final int DATA_PER_HEAP = 8;

    /** What an insanity partition takes in a heap. The case reports the measured ratio beside its results. */
    private static final int PARTITION_BYTES = 870;

    /** The hot set is this part of the table, and takes 40% of the heap. */
    private static final int HOT_SET_DIVISOR = 20;

    /** The skew that YCSB uses. */
    private static final double ZIPF_EXPONENT = 0.99;

    private static final Duration SETTLING_SPELL = Duration.ofSeconds(10);
    private static final int MOST_SETTLING_SPELLS = 12;
    private static final double SETTLED_GAIN = 0.005;
    private static final int SECONDS_AFTER_RESTART = 30;

    /** A table that fits in its heap, beside one that is in a heap alone, and a stock table. */
    void whole() throws IOException {
        Tables tables = new Tables(meter);
        Contender tiered = tables.add(TIERED, true, site.engine("--pmem", "disk_copy=true"), pace.partitions());
        tables.add(ENGINE, true, site.engine(), pace.partitions());
        tables.add(STOCK, false, site.onDisk("--stock"), pace.partitions());
        tables.warmUp();
        tiered.servers().get(0).compact(KEYSPACE);
        for (Mix mix : Mix.values()) {
            tables.compare(mix, Tables.MANY);
        }
        report.add(TIERED, "hot copies abandoned", (double) tiered.tableFigure("hot_abandons"));
    }

    /** Reads of a table that is eight times as large as its heap, and the same reads after a kill. */
    void skewed() throws IOException {
        long heapBytes = pace.isQuick() ? 64 << 20 : 128 << 20;
        int partitions = (int) (DATA_PER_HEAP * heapBytes / PARTITION_BYTES);
        Tables tables = new Tables(meter);
        Server server = site.engine("--pmem", "disk_copy=true", "--pmem", "size=" + heapBytes);
        Contender tiered = tables.add(TIERED, true, server, partitions);
        tables.add(STOCK, false, site.onDisk("--stock"), partitions);
        tables.contenders().forEach(contender -> contender.servers().get(0).compact(KEYSPACE));
        SplittableRandom random = new SplittableRandom(1);
        IntSupplier hotSet = () -> random.nextInt(partitions / HOT_SET_DIVISOR);
        IntSupplier zipfian = zipfian(partitions, random);

        compare("uniform", tables, () -> random.nextInt(partitions));
        double entryBytes = (double) tiered.tableFigure("used_bytes") / (double) tiered.tableFigure("partitions");
        report.add(TIERED, "size of the data in heaps", entryBytes * partitions / (double) heapBytes);
        if (compare("hot set", tables, hotSet)) {
            tables.of(tiered).load(tables.of(tiered).fullScan()).forRequests(1, Insanity.SCAN_PARTS);
            report.add(
                    TIERED,
                    "% of the hot set's reads that hit after a full scan",
                    100 * hitRate(tiered, reads(tables.of(tiered), hotSet), Duration.ofSeconds(1)));
        }
        if (compare("Zipfian", tables, zipfian)) {
            report.add(
                    TIERED,
                    "% of Zipfian reads that hit before the kill",
                    100 * hitRate(tiered, reads(tables.of(tiered), zipfian), pace.spell()));
            for (Contender contender : tables.contenders()) {
                afterRestart(contender, partitions, zipfian);
            }
        }
        report.add(TIERED, "hot copies abandoned", (double) tiered.tableFigure("hot_abandons"));
    }

    /** Lets the hot copy adapt to the keys, and measures. Returns false if the user has not selected the workload. */
    private boolean compare(String workload, Tables tables, IntSupplier keys) throws IOException {
        if (!meter.isSelected(workload)) {
            return false;
        }
        Contender tiered = tables.contenders().get(0);
        Load load = reads(tables.of(tiered), keys);
        double previous = -1;
        for (int spell = 0; spell < MOST_SETTLING_SPELLS; spell++) {
            double rate = hitRate(tiered, load, SETTLING_SPELL);
            report.note(String.format(Locale.ROOT, "%s: %.1f%% of the reads hit", workload, 100 * rate));
            if (rate - previous < SETTLED_GAIN) {
                break;
            }
            previous = rate;
        }
        meter.compare(
                workload,
                Result.LIGHT,
                Tables.MANY,
                tables.contenders(),
                contender -> Driver.closedLoop(reads(tables.of(contender), keys), Tables.MANY));
        return true;
    }

    private void afterRestart(Contender contender, int partitions, IntSupplier keys) throws IOException {
        Server server = contender.servers().get(0);
        server.crashAndRead("SELECT key FROM system.local");
        Load load = reads(
                new Insanity(server.client(), KEYSPACE + "." + contender.memtable(), partitions, Request.Level.ONE),
                keys);
        List<Double> perSecond = new ArrayList<>();
        for (int second = 0; second < SECONDS_AFTER_RESTART; second++) {
            Load.Outcome outcome = load.withClients(Tables.MANY, Duration.ofSeconds(1));
            perSecond.add(outcome.perSecond());
            if (second == 0 && contender.isEngine()) {
                report.add(
                        TIERED,
                        "% of Zipfian reads that hit in the first second after the kill",
                        100.0 * (double) contender.tableFigure("hot_hits") / (double) outcome.operations());
            }
        }
        report.addAfterRestart(contender.name(), perSecond);
    }

    private static Load reads(Insanity table, IntSupplier keys) throws IOException {
        return table.load(table.mix(0, keys));
    }

    private static double hitRate(Contender tiered, Load load, Duration spell) throws IOException {
        long hits = tiered.tableFigure("hot_hits");
        long reads = load.withClients(Tables.MANY, spell).operations();
        return (double) (tiered.tableFigure("hot_hits") - hits) / (double) reads;
    }

    /** Returns partition numbers whose chance falls with their rank. The first ranks are not those of the hot set. */
    private static IntSupplier zipfian(int partitions, SplittableRandom random) {
        double[] cumulative = IntStream.rangeClosed(1, partitions)
                .mapToDouble(rank -> Math.pow(rank, -ZIPF_EXPONENT))
                .toArray();
        Arrays.parallelPrefix(cumulative, Double::sum);
        return () -> {
            int found = Arrays.binarySearch(cumulative, random.nextDouble(cumulative[partitions - 1]));
            return partitions - 1 - (found < 0 ? -found - 1 : found);
        };
    }
}
