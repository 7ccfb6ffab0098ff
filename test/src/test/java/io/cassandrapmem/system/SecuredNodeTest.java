package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.datastax.oss.driver.api.core.servererrors.UnauthorizedException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Tests a node with authentication and authorisation for both CQL and JMX, and with JMX over mutual TLS. */
class SecuredNodeTest {
    private static final String PASSWORD = "changeit";
    private static final String MBEAN = "MBEAN 'io.cassandrapmem:type=Control'";

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    private static Path store;

    @BeforeAll
    static void start() throws IOException {
        store = NODE.scratch().resolve("store.p12");
        Script.run(List.of(
                        Path.of(System.getProperty("java.home"), "bin", "keytool")
                                .toString(),
                        "-genkeypair",
                        "-keyalg",
                        "EC",
                        "-dname",
                        "CN=localhost",
                        "-ext",
                        "san=ip:127.0.0.1,dns:localhost",
                        "-keystore",
                        store.toString(),
                        "-storepass",
                        PASSWORD))
                .orFail();
        Path jaas = Files.writeString(
                NODE.scratch().resolve("jaas"),
                "CassandraLogin { org.apache.cassandra.auth.CassandraLoginModule REQUIRED; };");
        // As saved on Windows.
        Files.createDirectory(NODE.scratch().resolve(".cassandra"));
        Files.writeString(
                NODE.scratch().resolve(".cassandra/nodetool-ssl.properties"),
                "\uFEFF# JMX\r\n" + String.join(" \r\n", storeOptions("keyStore", "trustStore")) + "\r\n\r\n");
        Stream<String> options = Stream.concat(
                storeOptions("keyStore", "trustStore").stream(),
                Stream.of(
                        "-Dcom.sun.management.jmxremote.ssl=true",
                        "-Dcom.sun.management.jmxremote.ssl.need.client.auth=true",
                        "-Dcom.sun.management.jmxremote.authenticate=true",
                        "-Dcassandra.jmx.remote.login.config=CassandraLogin",
                        "-Djava.security.auth.login.config=" + jaas,
                        "-Dcassandra.jmx.authorizer=org.apache.cassandra.auth.jmx.AuthorizationProxy"));
        Path loopback = Script.compileLibrary("loopback.c", NODE.scratch().resolve("loopback.so"));
        NODE.startThrough(List.of("env", "LD_PRELOAD=" + loopback));
        NODE.startWithAuthentication(Stream.concat(
                        options.map(option -> "--jvm=" + option),
                        Stream.of("--set=permissions_validity=0ms", "--set=roles_validity=0ms"))
                .toArray(String[]::new));
        NODE.cql().createKeyspace(KEYSPACE);
        new Blobs(NODE, "t", "memtable = 'pmem'").put(0, 10, k -> 100, 0);
    }

    private static List<String> storeOptions(String... stores) {
        return Stream.of(stores)
                .flatMap(name -> Stream.of(name + "=" + store, name + "Password=" + PASSWORD))
                .map(setting -> "-Djavax.net.ssl." + setting)
                .toList();
    }

    @Test
    void theTestOpensNoPortToTheNetwork() {
        String listening = ":%04X 0+:0000 0A".formatted(7198 + Node.HOST);
        assertThat(Stream.of("tcp", "tcp6")
                        .map(table ->
                                Script.run(List.of("cat", "/proc/net/" + table)).output())
                        .flatMap(String::lines)
                        .filter(line -> line.matches(".*" + listening + ".*")))
                .singleElement()
                .asString()
                .contains("0100007F:");
    }

    @Test
    void theVirtualKeyspaceCanBeGrantedAndRevoked() {
        Cql user = NODE.cqlAsUser();
        String query = "SELECT * FROM system_pmem.heaps";
        assertThatThrownBy(() -> user.execute(query)).isInstanceOf(UnauthorizedException.class);

        for (String resource :
                List.of("KEYSPACE system_pmem", "ALL TABLES IN KEYSPACE system_pmem", "TABLE system_pmem.heaps")) {
            NODE.cql().execute("GRANT SELECT ON " + resource + " TO " + Node.USER);
            assertThat(user.rows(query)).hasSize(1);
            assertThat(NODE.cql().rows("LIST ALL ON " + resource + " OF " + Node.USER))
                    .hasSize(1);
            NODE.cql().execute("REVOKE SELECT ON " + resource + " FROM " + Node.USER);
            assertThatThrownBy(() -> user.execute(query)).isInstanceOf(UnauthorizedException.class);
        }
    }

    @Test
    void eachCommandWorksOrNamesTheMissingRight() throws IOException {
        Path passwords = Files.writeString(NODE.scratch().resolve("passwords"), "\uFEFFalice alice\r\nbob other\r\n");
        String asUser = " --ssl -u alice -pwf " + passwords;
        run("nodetool", "--ssl -u cassandra -pw cassandra snapshot -t tag ks").orFail();
        List<String> changes = List.of(
                "spill ks t", "absorb ks t", "estimate ks", "resize 2GiB", "restore ks t tag", "refill", "join");

        assertRefused("status" + asUser, "alice lacks a right", "SELECT ON " + MBEAN);
        NODE.cql().execute("GRANT SELECT ON " + MBEAN + " TO alice");
        assertThat(run("pmemtool", "status" + asUser).orFail()).contains("ks.t");
        changes.forEach(command -> assertRefused(command + asUser, "alice lacks a right", "EXECUTE ON " + MBEAN));
        NODE.cql().execute("GRANT EXECUTE ON " + MBEAN + " TO alice");
        changes.forEach(command -> run("pmemtool", command + asUser).orFail());
    }

    @Test
    void eachFailureToConnectIsOneSentenceWithItsCause() {
        String admin = " -u cassandra -pw cassandra";
        assertRefused("status" + admin, "give --ssl");
        assertRefused("status --ssl", "asks for credentials");
        assertRefused("status --ssl -u cassandra -pw wrong", "does not accept the user cassandra");
        assertRefused("status --ssl -u cassandra", "needs --password-file or --password");
        assertRefused("status --ssl -u cassandra -pwf /absent", "no password file");
        assertRefused("status --ssl -Djavax.net.ssl.trustStore=/absent" + admin, "cannot read /absent");
        assertRefused("status --ssl -Djavax.net.ssl.keyStorePassword=wrong" + admin, "cannot open the key store");
        assertRefused("status -Dssl.enable=true" + admin, "is not trusted");
        assertRefused(
                "status -Dssl.enable=true " + String.join(" ", storeOptions("trustStore")) + admin,
                "client certificate");
    }

    private static void assertRefused(String arguments, String... words) {
        Script refused = run("pmemtool", arguments);
        assertThat(refused.status()).as(refused.output()).isOne();
        assertThat(refused.output()).hasLineCount(1).startsWith("error: ").contains(words);
    }

    /** Runs a script with the node's scratch folder as the user's home. */
    private static Script run(String script, String arguments) {
        List<String> command = new ArrayList<>(List.of(
                "env",
                "HOME=" + NODE.scratch(),
                Script.ROOT.resolve("scripts").resolve(script).toString()));
        command.addAll(List.of(arguments.split(" ")));
        command.addAll(List.of("--dir", NODE.directory().toString()));
        return Script.run(command);
    }
}
