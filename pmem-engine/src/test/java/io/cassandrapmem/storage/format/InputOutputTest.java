package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.Formats.hex;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.apache.cassandra.db.DeletionTime;

class InputOutputTest {
    @Property(tries = 500, seed = "1")
    void whatIsWrittenIsRead(@ForAll long number, @ForAll byte[] bytes, @ForAll Random random) {
        DeletionTime deletion = new RandomRows(random).deletion();
        Output out = new Output(random.nextInt(4));
        out.writeByte((int) number);
        out.writeLong(number);
        out.writeUnsignedVInt(number);
        out.writeSignedVInt(number);
        out.writeDeletionTime(deletion);
        out.writeDeletionTime(DeletionTime.LIVE);
        out.writeUnsignedVInt(bytes.length);
        out.writeBytes(bytes, 0, bytes.length);
        byte[] written = out.toByteArray();
        Input in = new Input(written, 0, out.size());

        assertThat(in.readByte()).isEqualTo(number & 0xFF);
        assertThat(in.readLong()).isEqualTo(number);
        assertThat(in.readUnsignedVInt()).isEqualTo(number);
        assertThat(in.readSignedVInt()).isEqualTo(number);
        assertThat(in.readDeletionTime()).isEqualTo(deletion);
        assertThat(in.readDeletionTime()).isSameAs(DeletionTime.LIVE);
        assertThat(in.readLength()).isEqualTo(in.remaining());
        assertThat(Arrays.copyOfRange(written, in.position(), written.length)).isEqualTo(bytes);
    }

    @Example
    void noReadLeavesItsPartOfTheArray() {
        byte[] bytes = hex("00 8181 00000000000000000000");
        List<Consumer<Input>> reads = List.of(
                Input::readLong,
                Input::readUnsignedVInt,
                Input::readLength,
                Input::readDeletionTime,
                in -> in.skip(3),
                in -> in.skip(-1));

        for (Consumer<Input> read : reads) {
            assertThatThrownBy(() -> read.accept(new Input(bytes, 1, 2))).isInstanceOf(FormatException.class);
        }
        assertThatThrownBy(() -> new Input(bytes, 1, Integer.MAX_VALUE)).isInstanceOf(FormatException.class);
    }

    @Example
    void aNumberOfMoreThan64BitsIsRefused() {
        assertThatThrownBy(() -> new Input(hex("ffffffffffffffffff02"), 0, 10).readUnsignedVInt())
                .isInstanceOf(FormatException.class)
                .hasMessageContaining("64 bits");
    }
}
