package io.cassandrapmem.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class UserInputTest {
    @ParameterizedTest
    @ValueSource(
            strings = {
                "/mnt/my heap",
                "/mnt/my heap/",
                " /mnt//my heap\r",
                "\"/mnt/my heap\"",
                "'/mnt/my heap/'",
                "“/mnt/my heap”",
                "~/my heap",
                "/mnt/my heap\u00a0"
            })
    void aPathIsTheSameHoweverItIsTyped(String typed) {
        assertThat(UserInput.path(typed, "/mnt")).isEqualTo(Path.of("/mnt/my heap"));
    }

    @Test
    void anotherUsersHomeIsNotTakenForAFolderOfThatName() {
        assertThatThrownBy(() -> UserInput.path("~cassandra/heap", "/root"))
                .hasMessageContaining("Only ~/ is expanded");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "save_on_drain",
                "SAVE_ON_DRAIN",
                "save-on-drain",
                "saveOnDrain",
                "Save on drain ",
                "'save_on_drain'"
            })
    void aKeyIsTheSameHoweverItIsTyped(String typed) {
        assertThat(UserInput.key(typed)).isEqualTo("save_on_drain");
    }

    @ParameterizedTest
    @CsvSource({
        "sise, size",
        "dir, directory",
        "DIRECTROY, directory",
        "durabilty, durability",
        "max_size, size",
        "colour,"
    })
    void aMistypedWordGetsTheNearestIfAnyIsNear(String typed, String nearest) {
        assertThat(UserInput.suggestion(typed, List.of("directory", "size", "durability")))
                .isEqualTo(nearest == null ? "" : " Did you mean " + nearest + "?");
    }
}
