"""What a call, a launch and a graph cost their caller."""
