package io.cassandrapmem.config;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SizesTest {
    @ParameterizedTest
    @ValueSource(
            strings = {
                "64GiB",
                "64 GB",
                "64g",
                "64G",
                "64gi",
                "64 gib",
                "64\u00a0GiB",
                "65536m",
                "0.0625TB",
                "67108864 KiB",
                "68719476736",
                "68719476736 B"
            })
    void takesASizeAsPeopleTypeIt(String text) {
        assertThat(Sizes.parse(text)).hasValue(64L << 30);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "GiB", "-1g", "1,5g", "1e9", "64 Gbit", "64ib", "64 G B", "1.g", "50%"})
    void refusesWhatIsNoSize(String text) {
        assertThat(Sizes.parse(text)).isEmpty();
    }

    @Test
    void aHugeSizeDoesNotWrapRound() {
        assertThat(Sizes.parse("16777217t")).hasValue(Long.MAX_VALUE);
    }

    @ParameterizedTest
    @CsvSource({"1023,1023B", "1536,1536B", "104857600,100MiB", "8796093022208,8TiB"})
    void printsASettingInTheLargestUnitThatLeavesNoFraction(long bytes, String text) {
        assertThat(Sizes.formatExactly(bytes)).isEqualTo(text);
    }
}
