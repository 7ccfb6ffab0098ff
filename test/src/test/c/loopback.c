// A library for LD_PRELOAD that turns a bind to every IPv4 interface into a bind to 127.0.0.1. With JMX over TLS,
// Cassandra listens on every interface even if JMX is configured as local, and a test must open no port to the network.
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int descriptor, const struct sockaddr *address, socklen_t length) {
    struct sockaddr_in own;
    if (address->sa_family == AF_INET && length == sizeof own) {
        memcpy(&own, address, sizeof own);
        if (own.sin_addr.s_addr == htonl(INADDR_ANY)) {
            own.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        }
        address = (const struct sockaddr *) &own;
    }
    return (int) syscall(SYS_bind, descriptor, address, length);
}
