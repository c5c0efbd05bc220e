// What the benchmark's pods run. It is in C to be as small as upstream's `pause`, whose place it also takes.
//
//   workload                 waits for SIGTERM
//   workload count FILE      adds a byte to the file
//   workload serve FILE      does so for each HTTP request to port 8080
//   workload log LINES       prints so many lines of 100 bytes, and then the seconds that it took
//   workload send BYTES      prints so many zeros
//   workload receive         prints the size of its input
//   workload clocks PID...   prints the CPU seconds of each process that is still there

#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char buffer[1 << 16];

static void stop(int number) { _exit(number != SIGTERM); }

static int count(const char *path) {
    int file = open(path, O_WRONLY | O_APPEND);
    return write(file, ".", 1) != 1 || close(file);
}

static int serve(const char *path) {
    static const char answer[] = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(8080)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 16)) return 1;
    for (;;) {
        int client = accept(listener, NULL, NULL);
        int is_asked = read(client, buffer, sizeof buffer) > 0;
        if (is_asked && send(client, answer, sizeof answer - 1, MSG_NOSIGNAL) > 0 && count(path)) return 1;
        close(client);
    }
}

static double seconds(clockid_t clock) {
    struct timespec time;
    return clock_gettime(clock, &time) ? 0 : time.tv_sec + time.tv_nsec / 1e9;
}

static int print_clocks(char **pid) {
    for (clockid_t clock; *pid; pid++)
        if (!clock_getcpuclockid(atoi(*pid), &clock)) printf("%s %.9f\n", *pid, seconds(clock));
    return 0;
}

static int log_lines(long lines) {
    memset(buffer, 'x', 99);
    double began = seconds(CLOCK_MONOTONIC);
    while (lines-- > 0) puts(buffer);
    return fflush(stdout) || printf("%f\n", seconds(CLOCK_MONOTONIC) - began) < 0;
}

static int send_zeros(size_t left) {
    for (ssize_t sent; left > 0; left -= sent)
        if ((sent = write(1, buffer, left < sizeof buffer ? left : sizeof buffer)) < 0) return 1;
    return 0;
}

static int receive(void) {
    long total = 0, size;
    while ((size = read(0, buffer, sizeof buffer)) > 0) total += size;
    return size < 0 || printf("%ld\n", total) < 0;
}

int main(int words, char **word) {
    signal(SIGTERM, stop);
    if (words == 1) for (;;) pause();
    if (words == 2) return strcmp(word[1], "receive") || receive();
    if (!strcmp(word[1], "clocks")) return print_clocks(word + 2);
    if (!strcmp(word[1], "count")) return count(word[2]);
    if (!strcmp(word[1], "serve")) return serve(word[2]);
    if (!strcmp(word[1], "log")) return log_lines(atol(word[2]));
    return strcmp(word[1], "send") || send_zeros(atol(word[2]));
}
