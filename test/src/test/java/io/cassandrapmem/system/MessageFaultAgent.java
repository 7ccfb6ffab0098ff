package io.cassandrapmem.system;

import java.lang.reflect.Method;
import java.util.function.BiPredicate;
import java.util.function.Predicate;

/**
 * A Java agent that {@link MessageFault} loads into a node, and that adds filters to Cassandra's message sinks. It uses
 * reflection, because the tests do not have Cassandra on their class path, and it must need no other class of the tests.
 */
public final class MessageFaultAgent {
    private static volatile String fault;

    private MessageFaultAgent() {}

    /** Runs each time the agent is loaded, with the name of a {@link MessageFault}. */
    public static void agentmain(String name) throws ReflectiveOperationException {
        boolean isFirst = fault == null;
        fault = name;
        if (isFirst) {
            Class<?> type = Class.forName("org.apache.cassandra.net.MessagingService");
            Object messaging = type.getMethod("instance").invoke(null);
            Object inbound = type.getField("inboundSink").get(messaging);
            Object outbound = type.getField("outboundSink").get(messaging);
            Predicate<Object> receives = MessageFaultAgent::receives;
            BiPredicate<Object, Object> sends = (message, to) -> sends(message);
            inbound.getClass().getMethod("add", Predicate.class).invoke(inbound, receives);
            outbound.getClass().getMethod("add", BiPredicate.class).invoke(outbound, sends);
        }
    }

    private static boolean receives(Object message) {
        if (!ask(message, "verb").toString().matches("(READ|MUTATION)_REQ")) {
            return true;
        }
        if (fault.equals("FAIL_REQUESTS")) {
            pause();
            throw new IllegalStateException("This request fails for a test");
        }
        // The decision depends only on the message, because a node may ask about one message twice.
        return !fault.equals("DROP_REQUESTS") && !(fault.equals("DROP_SOME") && (Long) ask(message, "id") % 7 == 0);
    }

    private static boolean sends(Object message) {
        String verb = ask(message, "verb").toString();
        if (fault.equals("THROW_WHILE_SENDING_WRITES") && verb.equals("MUTATION_REQ")) {
            throw new IllegalStateException("This send fails for a test");
        }
        return !(fault.equals("DROP_SOME")
                && verb.matches("(READ|MUTATION)_RSP")
                && (Long) ask(message, "id") % 7 == 1);
    }

    private static void pause() {
        try {
            Thread.sleep(1000);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private static Object ask(Object message, String property) {
        try {
            Method getter = message.getClass().getMethod(property);
            return getter.invoke(message);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("Cassandra's messages have no " + property, e);
        }
    }
}
