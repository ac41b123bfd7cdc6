unsigned scramble(unsigned value)
{
    for (unsigned round = value % 4 + 2; round; round--)
        value = value * 2654435761U + (value >> 13);
    return value;
}
