/* A library that gets no samples. */
unsigned idle(unsigned value)
{
    return value + 1;
}
