"""CUDA's model, once for every API and every device.

gpus, attributes     the devices, and what we tell programs about them
context, resources   contexts, each thread's stack of them, and what they own
queues               a context's device queues, and the legacy default stream's ordering rule
streams, events      `Stream.submit` is the only way in which a program's work reaches a device
operations           that work, as plain data that can be run any number of times
address_space        which allocation holds an address
memory, transfers    allocation; copies and fills, and when they make the caller wait
pools, spare_memory  allocation in stream order, and when freed memory goes back to its device
pointers             what a program can ask about an address
managed_memory       advice and prefetches, kept page by page
arrays, boxes        CUDA arrays; copies and fills in two and three dimensions
array_mapping        arrays that get their memory later, from a tile pool
decompression        deflate and LZ4 in a stream's order
textures             texture and surface objects and references
modules, functions   libraries of PTX, their variables in each context, and launches
channel, printf      printf, assert and trap on their way to the host

In a Python program the garbage collector may run a finaliser in the middle of any of this code, and that may
free memory or wait for a stream. So the locks on those paths are re-entrant.
"""
