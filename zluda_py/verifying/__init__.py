"""`run --verify`: repeats each launch on a second device, and compares what the two leave in memory.

In the program's process
  verifier, report    takes each launch over; the messages and the summary
  regions             the memory that a kernel might reach
  second              starts the replica, and talks to it

In the replica, a process that has the second device and puts the program's memory at the same addresses.
So no pointer needs changing, and a kernel that crashes or hangs there does the program no harm.
  replica, mirror     runs a launch; its copy of the memory
  comparison          the tolerance
  kernel_text         what the PTX tells about a kernel, and its threads in another order

Both use `protocol` and `settings`.
"""
