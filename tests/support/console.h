/* printf on every emulated platform. Call console_open first, and return console_close(). */
#include <stdio.h>

#ifdef __AVR__
#include <avr/interrupt.h>
#include <avr/sleep.h>

static int console_put(char c, FILE *stream)
{
    (void)stream;
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = c;
    return 0;
}

static inline void console_open(void)
{
    static FILE uart = FDEV_SETUP_STREAM(console_put, NULL, _FDEV_SETUP_WRITE);
    UCSR0B = _BV(TXEN0);
    stdout = &uart;
}

static inline int console_close(void)
{
    cli();
    sleep_cpu();
    return 0;
}
#else
static inline void console_open(void) {}
static inline int console_close(void) { return 0; }
#endif

#define CHECK(condition) \
    if (!(condition)) return printf("failed on line %d\n", __LINE__), console_close()
