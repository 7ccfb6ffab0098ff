package io.cassandrapmem.system;

import com.sun.tools.attach.AgentInitializationException;
import com.sun.tools.attach.AgentLoadException;
import com.sun.tools.attach.AttachNotSupportedException;
import com.sun.tools.attach.VirtualMachine;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.jar.Attributes;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;

/** What goes wrong with a node's reads and writes between nodes. Gossip and hints are not affected. */
enum MessageFault {
    NONE,
    /** The node ignores every request. */
    DROP_REQUESTS,
    /** The node ignores one request in seven, and serves another one in seven without responding. */
    DROP_SOME,
    /**
     * The node responds to every request with a failure, after a second. The coordinator's own replica has responded by
     * then, so the number of responses in the client's error does not depend on a race.
     */
    FAIL_REQUESTS,
    /** As a coordinator, the node meets an exception after it has applied its own copy of a write. */
    THROW_WHILE_SENDING_WRITES;

    void during(Node node, Runnable work) {
        setOn(node);
        try {
            work.run();
        } finally {
            NONE.setOn(node);
        }
    }

    private void setOn(Node node) {
        try {
            VirtualMachine jvm = VirtualMachine.attach(Long.toString(node.pid()));
            try {
                jvm.loadAgent(agentIn(node.scratch()).toString(), name());
            } finally {
                jvm.detach();
            }
        } catch (IOException | AttachNotSupportedException | AgentLoadException | AgentInitializationException e) {
            throw new AssertionError("Cannot load the agent into " + node.address(), e);
        }
    }

    private static Path agentIn(Path folder) throws IOException {
        Path jar = folder.resolve("message-faults.jar");
        if (!Files.exists(jar)) {
            Manifest manifest = new Manifest();
            manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
            manifest.getMainAttributes().putValue("Agent-Class", MessageFaultAgent.class.getName());
            String file = MessageFaultAgent.class.getName().replace('.', '/') + ".class";
            try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar), manifest);
                    InputStream code = MessageFaultAgent.class.getResourceAsStream("/" + file)) {
                out.putNextEntry(new JarEntry(file));
                code.transferTo(out);
            }
        }
        return jar;
    }
}
