// Bound by arithmetic. The host includes this too, to call it directly.
extern "C" void heavy(unsigned *out, unsigned rounds) {
    unsigned state = *out;
    for (unsigned i = 0; i < rounds; i++) {
        state = (state ^ state >> 13) * 2654435761u + i;
    }
    *out = state;
}
