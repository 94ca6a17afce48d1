// Built without PTX for the program, and with it for the archive.

extern "C" __global__ void stray(int *target) { *target = -1; }
