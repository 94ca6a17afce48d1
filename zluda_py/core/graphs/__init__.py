"""CUDA graphs, for every device. A launch replays the nodes' operations on ordinary queues.

work            what a node does, for each type of node
graph           graphs as programs build them
capture         building one from a stream's work
recapture       the same again, into the nodes that it made
executable      an instantiated graph, and its launches
slots, updates  its copy of the nodes, and which changes to them are allowed
plan            which queue runs each node, and where queues wait for each other
memory          the memory of allocation nodes
conditions      conditional nodes and their handles
references      user objects, and the counting that graph memory shares with them
dot             a graph as Graphviz text
"""
