/* Uses four times the usual limit of the stack, as Fortran's automatic arrays do. */
#include <stddef.h>

int main(void)
{
    volatile char array[32 << 20];

    for (size_t left = sizeof array; left > 0; left -= 1024)
        array[left - 1] = 0;
    return array[sizeof array - 1];
}
